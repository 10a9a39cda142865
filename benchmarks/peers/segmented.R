# One break and its tests for each column of y.csv. Arguments: n.boot.
suppressMessages(library(segmented))
y <- as.matrix(read.csv("y.csv"))
obs <- read.csv("obs.csv")
control <- seg.control(n.boot = as.integer(commandArgs(TRUE)[1]))
weights <- if (is.null(obs$weight)) rep(1, nrow(obs)) else obs$weight
formula <- if (is.null(obs$z)) value ~ time else value ~ time + z
fit_gene <- function(value) {
  obs$value <- value
  environment(formula) <- environment()
  start <- Sys.time()
  # pscore.test changes its answer when lm is given weights, even if all are 1.
  line <- if (is.null(obs$weight)) lm(formula, obs) else lm(formula, obs, weights = weight)
  davies <- davies.test(line, ~time)$p.value
  fit <- tryCatch(suppressWarnings(segmented(line, ~time, control = control)), error = function(e) line)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  psi <- if (is.null(fit$psi)) rep(NA, 3) else fit$psi[1, ]
  c(rss = sum(weights * resid(fit)^2), breakpoint = psi[[2]], se = psi[[3]], davies_pvalue = davies,
    pscore_pvalue = pscore.test(line, ~time)$p.value, seconds = seconds)
}
set.seed(1)
invisible(capture.output(fit_gene(y[, 1]), result <- t(apply(y, 2, fit_gene))))
write.csv(result, "result.csv", row.names = FALSE)
