# Saves fits of the installed release, for later releases to read.
# Run from the repository root, with a name for the file, such as format2.
library(omicsbridge)
set.seed(1)
shared <- rnorm(30)
views <- lapply(c(a = 20, b = 4), function(p) outer(rnorm(p), shared) + matrix(rnorm(p * 30), p))
saved <- list(
  views = views, cca = calculateCCA(views, ncomponents = 1), sva = calculateSVA(views$a, model.matrix(~ gl(2, 15)))
)
saveRDS(saved, sprintf("tests/testthat/stored/%s.rds", commandArgs(TRUE)[[1]]))
