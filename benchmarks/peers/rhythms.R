# Argument: how many genes JTK_CYCLE is timed on; 0 if MetaCycle is not installed. Takes the CPU time
# of that, and of a cosinor in edgeR for each condition, on counts.csv (genes by samples).
n_timed <- as.integer(commandArgs(TRUE)[1])
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
counts <- unname(as.matrix(read.csv("counts.csv")))
if (n_timed) {
  logs <- log2(counts[seq_len(n_timed), ] + 1)
  invisible(capture.output(seconds <- sum(system.time(for (own in split(seq_len(nrow(samples)), samples$condition)) {
    own <- own[order(samples$time[own])]
    MetaCycle::meta2d("none", filestyle = "csv", timepoints = samples$time[own], minper = 24,
                      maxper = 24, cycMethod = "JTK", outputFile = FALSE,
                      inDF = data.frame(id = seq_len(n_timed), logs[, own]))
  })[1:2])))
  result <- data.frame(seconds = seconds * nrow(counts) / n_timed)
} else {
  suppressMessages(library(edgeR))
  design <- model.matrix(~ condition + condition:(cos(pi * time / 12) + sin(pi * time / 12)), samples)
  seconds <- sum(system.time({
    all <- DGEList(counts)
    kept <- calcNormFactors(all[filterByExpr(all, design), , keep.lib.sizes = FALSE])
    fit <- glmQLFit(estimateDisp(kept, design), design, robust = TRUE)
    pvalues <- glmQLFTest(fit, grep("time", colnames(design)))$table$PValue
  })[1:2])
  result <- data.frame(seconds, tested = length(pvalues), found = sum(p.adjust(pvalues, "BH") < 0.05))
}
write.csv(result, "result.csv", row.names = FALSE)
