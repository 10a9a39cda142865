# Tests the sets of members.csv (set and gene, counted from 1) between the groups of samples.csv, in
# counts.csv (genes by samples): by fry, and by camera with each set's estimated correlation.
suppressMessages(library(edgeR))
design <- model.matrix(~ group, read.csv("samples.csv", stringsAsFactors = TRUE))
members <- read.csv("members.csv")
sets <- split(members$gene, members$set)
logs <- voom(calcNormFactors(DGEList(unname(as.matrix(read.csv("counts.csv"))))), design)
result <- data.frame(
  fry = fry(logs, sets, design, sort = "none")$PValue,
  camera = camera(logs, sets, design, inter.gene.cor = NA, sort = FALSE)$PValue
)
write.csv(result, "result.csv", row.names = FALSE)
