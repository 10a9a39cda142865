# The peers' side of docs/peers.md. Argument: "groups" or "series". Writes a value per call and gene.
counts <- as.matrix(read.csv("counts.csv"))
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
log_p <- function(p) log10(pmax(p, 1e-10))

groups <- function() {
  suppressMessages({ library(DESeq2); library(edgeR) })
  design <- model.matrix(~ type + condition, samples)
  dds <- DESeqDataSetFromMatrix(counts, samples, ~ type + condition)
  wald <- DESeq(dds, quiet = TRUE)
  lrt <- DESeq(wald, test = "LRT", reduced = ~ type, quiet = TRUE)
  positive <- DESeq(dds, sfType = "poscounts", quiet = TRUE)
  libraries <- calcNormFactors(DGEList(counts))
  ql <- glmQLFit(estimateDisp(libraries, design), design, robust = TRUE)
  voomed <- lmFit(voom(libraries, design), design)
  logs <- cpm(libraries, log = TRUE)
  list(
    results = log_p(results(wald)$pvalue),
    LRT = log_p(results(lrt)$pvalue),
    lfcThreshold = log_p(results(wald, lfcThreshold = 1)$pvalue),
    lfcShrink = lfcShrink(wald, coef = 3, type = "normal", quiet = TRUE)$log2FoldChange,
    poscounts = results(positive)$log2FoldChange,
    vst = assay(vst(dds))[, 1],
    filterByExpr = filterByExpr(counts, design),
    glmQLFTest = log_p(glmQLFTest(ql, coef = 3)$table$PValue),
    glmTreat = log_p(glmTreat(ql, coef = 3, lfc = 1)$table$PValue),
    `glmTreat, worst case` = log_p(glmTreat(ql, coef = 3, lfc = 1, null = "worst.case")$table$PValue),
    cpm = logs[, 1],
    voom = log_p(eBayes(voomed)$p.value[, 3]),
    treat = log_p(treat(voomed, lfc = 1)$p.value[, 3]),
    `lmFit on logs` = log_p(eBayes(lmFit(logs, design))$p.value[, 3])
  )
}

one_series <- function(y) {
  # pscore.test looks for the data outside of this function.
  gene <<- cbind(samples, y = y, logs = log(y + 0.5))
  smooth <- function(formula) gam(formula, family = nb(), data = gene, method = "REML")
  model <- smooth(y ~ s(time, k = 5) + offset(depth))
  line <- lm(logs ~ time, gene)
  break_of <- function(fit) {
    found <- try(suppressWarnings(segmented(fit, seg.Z = ~time, npsi = 1)), silent = TRUE)
    if (inherits(found, "segmented")) found$psi[1, "Est."] else NA
  }
  c(
    gam = log(fitted(model)[[1]]),
    predict = predict(model, data.frame(time = 5, depth = 0))[[1]],
    `predict at an offset` = predict(model, data.frame(time = 5, depth = 1))[[1]],
    `re on a factor` = log(fitted(smooth(y ~ s(time, k = 5) + s(factor_id, bs = "re") + offset(depth)))[[1]]),
    `re on a number` = log(fitted(smooth(y ~ s(time, k = 5) + s(number_id, bs = "re") + offset(depth)))[[1]]),
    GCV = fitted(gam(logs ~ s(time, k = 5), data = gene, method = "GCV.Cp"))[[1]],
    segmented = break_of(line),
    `flat first segment` = break_of(lm(logs ~ 1, gene)),
    davies.test = log_p(davies.test(line, ~time)$p.value),
    pscore.test = log_p(pscore.test(line, ~time)$p.value)
  )
}

series <- function() {
  suppressMessages({ library(mgcv); library(segmented) })
  set.seed(1)
  as.list(as.data.frame(t(apply(counts, 1, one_series))))
}

found <- if (commandArgs(TRUE)[1] == "groups") suppressMessages(groups()) else series()
write.csv(data.frame(lapply(found, as.numeric), check.names = FALSE), "result.csv", row.names = FALSE)
