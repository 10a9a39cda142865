# An NB smooth per lineage with its test, for each gene. Arguments: k, then "shared" or "separate".
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
k <- as.integer(arguments[1])
cells <- read.csv("cells.csv")
counts <- read.csv("counts.csv")
cells$lineage <- factor(cells$lineage)
model <- if (nlevels(cells$lineage) == 1) {
  y ~ s(time, bs = "cr", k = k) + offset(o)
} else if (arguments[2] == "shared") {
  y ~ lineage + s(time, by = lineage, bs = "cr", k = k, id = 1) + offset(o)
} else {
  y ~ lineage + s(time, by = lineage, bs = "cr", k = k) + offset(o)
}
one_gene <- function(y) {
  cells$y <- y
  start <- proc.time()[["elapsed"]]
  fit <- gam(model, family = nb(), data = cells, method = "REML")
  pvalue <- summary(fit)$s.table[1, 4]
  c(pvalue = pvalue, seconds = proc.time()[["elapsed"]] - start)
}
invisible(one_gene(counts[[1]]))
write.csv(t(sapply(counts, one_gene)), "result.csv", row.names = FALSE)
