# mgcv's results for each model in models.csv and each gene in values.csv. If lambdas.csv has rows
# for a model, it also scores those smoothing parameters by mgcv's own criterion.
suppressMessages(library(mgcv))
samples <- read.csv("samples.csv", stringsAsFactors = TRUE)
samples$ordered <- ordered(samples$condition)
contrasts(samples$ordered) <- "contr.treatment"
values <- read.csv("values.csv")
models <- read.csv("models.csv")
lambdas <- if (file.exists("lambdas.csv")) read.csv("lambdas.csv")
joined <- function(x) paste(signif(x, 6), collapse = " ")
rows <- list()
for (m in seq_len(nrow(models))) for (gene in names(values)) {
  model <- models[m, ]
  counts <- model$family == "nb"
  samples$y <- if (counts) values[[gene]] else log(values[[gene]] + 0.5) - samples$log_depth
  samples$o <- samples$log_depth * counts
  formula <- as.formula(paste("y", model$formula, if (counts) "+ offset(o)"))
  family <- function() if (counts) nb() else gaussian()
  start <- sum(proc.time()[1:2])  # CPU time.
  rho <- NA
  fit <- try(silent = TRUE, switch(model$fitter,
    gam = gam(formula, family(), samples, method = "REML"),
    gcv = gam(formula, family(), samples, method = "GCV.Cp"),
    bam = bam(formula, family(), samples, rho = 0.5, AR.start = !duplicated(samples$subject)),
    gamm = {
      both <- gamm(formula, data = samples, correlation = corAR1(form = ~ 1 | subject), method = "REML")
      rho <- coef(both$lme$modelStruct$corStruct, unconstrained = FALSE)
      both$gam
    }))
  if (inherits(fit, "try-error")) next
  table <- summary(fit)$s.table
  seconds <- sum(proc.time()[1:2]) - start
  link <- predict(fit, se.fit = TRUE)
  ours <- lambdas[lambdas$model == model$name & lambdas$gene == gene, "lambda"]
  score_gap <- NA
  if (length(ours) && model$fitter %in% c("gam", "gcv")) {
    sp <- ours * sapply(fit$smooth, function(s) s$S.scale)
    score_gap <- gam(formula, family(), samples, method = sub("GCV", "GCV.Cp", fit$method), sp = sp)$gcv.ubre - fit$gcv.ubre
  }
  plain <- model$fitter == "gam" && !grepl("'re'", model$formula)
  overlap <- if (plain) concurvity(fit)[, -1, drop = FALSE] else matrix(NA, 2)
  rows[[length(rows) + 1]] <- data.frame(
    model = model$name, gene = gene, seconds = seconds, rho = rho, score_gap = score_gap,
    link = joined(link$fit - samples$o), se = joined(link$se.fit), edf = joined(table[, 1]),
    df = joined(table[, 2]), pvalue = joined(table[, 4]),
    k_index = joined(if (plain) k.check(fit, n.rep = 1)[, 3] else NA),
    worst = joined(overlap[1, ]), observed = joined(overlap[2, ])
  )
}
write.csv(do.call(rbind, rows), "result.csv", row.names = FALSE)
