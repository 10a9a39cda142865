# Arguments: a formula, that of its null, and perhaps the column of samples.csv that blocks the
# samples. Tests counts.csv (genes by samples) with edgeR and voom or, with blocks, with voom and
# duplicateCorrelation.
suppressMessages({library(edgeR); library(splines)})
arguments <- commandArgs(TRUE)
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
matrix_of <- function(formula) model.matrix(as.formula(formula), samples)
independent <- function(x) x[, with(qr(x), pivot[seq_len(rank)]), drop = FALSE]
null <- independent(matrix_of(arguments[2]))
design <- independent(cbind(null, matrix_of(arguments[1])))
colnames(design) <- seq_len(ncol(design))
tested <- (ncol(null) + 1):ncol(design)
counts <- calcNormFactors(DGEList(unname(as.matrix(read.csv("counts.csv")))))
block <- if (length(arguments) > 2) samples[[arguments[3]]]

logs <- voom(counts, design)
rho <- if (!is.null(block)) {
  some <- unique(round(seq(1, nrow(logs), length.out = 1000)))
  duplicateCorrelation(logs[some, ], design, block = block)$consensus
}
fit <- eBayes(lmFit(logs, design, block = block, correlation = rho))
result <- data.frame(limma = topTable(fit, tested, Inf, sort.by = "none")$P.Value)
if (is.null(block)) {
  dispersed <- estimateDisp(counts, design, tagwise = FALSE)
  result$edgeR <- glmQLFTest(glmQLFit(dispersed, design, robust = TRUE), tested)$table$PValue
}
write.csv(result, "result.csv", row.names = FALSE)
