# edgeR's quasi-likelihood test of a natural spline with 3 df.
suppressMessages({library(edgeR); library(splines)})
design <- model.matrix(~ ns(time, df = 3), read.csv("samples.csv"))
counts <- estimateDisp(calcNormFactors(DGEList(t(read.csv("counts.csv")))), design)
test <- glmQLFTest(glmQLFit(counts, design, robust = TRUE), coef = 2:4)
write.csv(data.frame(pvalue = test$table$PValue), "result.csv", row.names = FALSE)
