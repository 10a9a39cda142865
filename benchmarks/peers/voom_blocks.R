# Argument: a formula. The CPU time of voom with duplicateCorrelation over the donors of samples.csv,
# on counts.csv (genes by samples): with one round of the two, and with the usual second round.
suppressMessages(library(edgeR))
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
counts <- unname(as.matrix(read.csv("counts.csv")))
design <- model.matrix(as.formula(commandArgs(TRUE)[1]), samples)
donor <- samples$donor
cpu <- function(work) sum(system.time(work)[1:2])
first <- cpu({
  normalised <- calcNormFactors(DGEList(counts))
  rho <- duplicateCorrelation(voom(normalised, design), design, block = donor)$consensus
})
second <- cpu({
  logs <- voom(normalised, design, block = donor, correlation = rho)
  rho <- duplicateCorrelation(logs, design, block = donor)$consensus
})
test <- cpu(topTable(eBayes(lmFit(logs, design, block = donor, correlation = rho)), ncol(design), Inf))
write.csv(data.frame(one = first + test, two = first + second + test), "result.csv", row.names = FALSE)
