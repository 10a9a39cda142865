# Argument: a formula. The CPU time of voom with one round of duplicateCorrelation over the donors of
# samples.csv, on counts.csv (genes by samples).
suppressMessages(library(edgeR))
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
counts <- unname(as.matrix(read.csv("counts.csv")))
design <- model.matrix(as.formula(commandArgs(TRUE)[1]), samples)
seconds <- sum(system.time({
  logs <- voom(calcNormFactors(DGEList(counts)), design)
  rho <- duplicateCorrelation(logs, design, block = samples$donor)$consensus
  fit <- eBayes(lmFit(logs, design, block = samples$donor, correlation = rho))
  topTable(fit, ncol(design), Inf, sort.by = "none")
})[1:2])
write.csv(data.frame(seconds), "result.csv", row.names = FALSE)
