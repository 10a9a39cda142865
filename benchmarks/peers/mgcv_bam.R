# An NB smooth per curve with its test, by mgcv's method for large data, for each gene.
suppressMessages(library(mgcv))
cells <- read.csv("cells.csv")
counts <- read.csv("counts.csv")
cells$curve <- factor(cells$curve)
model <- y ~ curve + s(time, by = curve, bs = "cr", k = 8) + offset(o)
if ("batch" %in% names(cells)) model <- update(model, . ~ . + batch)
cells$batch <- if ("batch" %in% names(cells)) factor(cells$batch)
one_gene <- function(y) {
  cells$y <- y
  start <- proc.time()[["elapsed"]]
  fit <- bam(model, family = nb(), data = cells, discrete = TRUE)
  pvalue <- summary(fit)$s.table[1, 4]
  c(pvalue = pvalue, seconds = proc.time()[["elapsed"]] - start)
}
invisible(bam(y ~ s(time), family = nb(), data = cbind(cells, y = counts[[1]])[1:2000, ], discrete = TRUE))
write.csv(t(sapply(counts, one_gene)), "result.csv", row.names = FALSE)
