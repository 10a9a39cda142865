# Arguments: a formula, then any of ql, voom and wald. Tests the last coefficient of counts.csv
# (genes by samples) against samples.csv, and records each pipeline's CPU seconds.
suppressMessages({library(edgeR); library(DESeq2)})
arguments <- commandArgs(TRUE)
formula <- as.formula(arguments[1])
counts <- unname(as.matrix(read.csv("counts.csv")))
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
design <- model.matrix(formula, samples)

pipelines <- list(
  ql = function() {
    dispersed <- estimateDisp(calcNormFactors(DGEList(counts)), design, tagwise = FALSE)
    table <- glmQLFTest(glmQLFit(dispersed, design, robust = TRUE))$table
    data.frame(effect = table$logFC, pvalue = table$PValue, padj = p.adjust(table$PValue, "BH"))
  },
  voom = function() {
    fit <- eBayes(lmFit(voom(calcNormFactors(DGEList(counts)), design), design))
    table <- topTable(fit, ncol(design), Inf, sort.by = "none")
    data.frame(t = table$t, pvalue = table$P.Value, padj = table$adj.P.Val)
  },
  wald = function() {
    fit <- suppressMessages(DESeq(DESeqDataSetFromMatrix(counts, samples, formula), quiet = TRUE))
    table <- results(fit, alpha = 0.05)
    data.frame(effect = table$log2FoldChange, pvalue = table$pvalue, padj = table$padj)
  }
)
tables <- lapply(pipelines[arguments[-1]], function(pipeline) {
  seconds <- sum(system.time(table <- pipeline())[1:2])
  cbind(table, seconds)
})
write.csv(do.call(cbind, tables), "result.csv", row.names = FALSE)
