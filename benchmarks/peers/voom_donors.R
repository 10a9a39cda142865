# Any difference between conditions, on donor-by-time-bin sums, with donors as a random effect.
suppressMessages({library(edgeR); library(limma)})
samples <- read.csv("samples.csv")
counts <- calcNormFactors(DGEList(t(read.csv("counts.csv"))))
design <- model.matrix(~ factor(bin) + factor(bin):condition, samples)
correlation <- function(v) duplicateCorrelation(v, design, block = samples$donor)$consensus
v <- voom(counts, design, block = samples$donor, correlation = correlation(voom(counts, design)))
fit <- eBayes(lmFit(v, design, block = samples$donor, correlation = correlation(v)))
table <- topTable(fit, grep("condition", colnames(design)), Inf, sort.by = "none")
write.csv(data.frame(pvalue = table$P.Value), "result.csv", row.names = FALSE)
