two_batches <- function() {
  set.seed(1)
  batch <- rep(1:2, each = 20)
  samples <- data.frame(
    group = factor(rep(c("a", "b", "a", "b"), c(16, 4, 4, 16))), site = gl(2, 1, 40), row.names = paste0("s", 1:40)
  )
  values <- 8 + outer(rnorm(500), batch - 1) + outer(rnorm(500), samples$site == 1) + matrix(rnorm(500 * 40), 500)
  dimnames(values) <- list(paste0("g", 1:500), rownames(samples))
  list(x = SummarizedExperiment::SummarizedExperiment(list(logs = values), colData = samples), batch = batch)
}

test_that("the default finds hidden batches, and gives both readings", {
  study <- two_batches()
  x <- runSVA(study$x, ~ group + site, ~site)
  fit <- S4Vectors::metadata(x)$SVA
  expect_identical(as.integer(x$SVA_batch), study$batch)
  expect_identical(unname(fit$batches), x$SVA_batch)
  expect_output(print(fit), "Hidden batches of 20, 20.*design_strict")
  expect_close(fit$design_strict, calculateSVA(x, ~ group + site, ~site, method = "robust")$design)
  expect_identical(runSVA(as(study$x, "SingleCellExperiment"), ~ group + site, ~site)$SVA_batch, x$SVA_batch)
  expect_null(runSVA(x, ~group, n.sv = 0)$SVA_batch)
})

test_that("removeSV equals limma, and goes with its fit", {
  needs("limma")
  x <- runSVA(two_batches()$x, ~ group + site, ~site)
  values <- SummarizedExperiment::assay(x)
  sv <- S4Vectors::metadata(x)$SVA$sv
  corrected <- removeSV(x)
  expected <- limma::removeBatchEffect(values, x$site, covariates = sv, design = model.matrix(~ x$group))
  expect_close(SummarizedExperiment::assay(corrected, "corrected"), expected)
  expect_close(
    removeSV(values[, 40:1], S4Vectors::metadata(x)$SVA, keep_covariates = TRUE)[, 40:1],
    limma::removeBatchEffect(values, covariates = sv, design = model.matrix(~ x$group + x$site))
  )
  expect_identical(SummarizedExperiment::assayNames(runSVA(corrected, ~group)), "logs")
  expect_error(removeSV(x, name = "logs"), "already holds")
  expect_error(removeSV(values * 2, S4Vectors::metadata(x)$SVA), "no longer the values")
  x$group[1:2] <- "b"
  expect_error(removeSV(x), "'group' has changed")
})

test_that("counts and logs are told apart by their values", {
  study <- batches()
  counts <- round(exp(study$dat / 2 + 5))
  named <- function(...) SummarizedExperiment::SummarizedExperiment(list(...))
  on_counts <- calculateSVA(counts, study$mod, counts = TRUE, n.sv = 2)
  on_logs <- calculateSVA(log1p(counts), study$mod, n.sv = 2)
  expect_close(calculateSVA(named(raw = counts), study$mod, n.sv = 2)$sv, on_counts$sv)
  expect_close(calculateSVA(named(counts = log1p(counts)), study$mod, n.sv = 2)$sv, on_logs$sv)
  expect_error(calculateSVA(counts, study$mod, counts = FALSE), "look like counts.*counts = TRUE.*check_scale.*FALSE")
  expect_error(predict(on_logs, counts), "far larger")
  expect_error(predict(on_counts, log1p(counts)), "logged already")
  expect_warning(sva(counts, study$mod, n.sv = 1), "look like counts")
  expect_warning(svaseq(log1p(counts), study$mod, n.sv = 1), "logged already")
})

test_that("f.pvalue answers wherever the original does", {
  needs("sva")
  study <- batches()
  null <- study$mod[, 1, drop = FALSE]
  dat <- study$dat
  dat[1:200, 1:5] <- NA
  dat[201, 2] <- -Inf
  dat[202, ] <- study$mod[, 2]
  ours <- f.pvalue(dat, study$mod, null)
  expect_close(ours[-(1:201)], sva::f.pvalue(dat, study$mod, null)[-(1:201)])
  expect_close(ours[1:200], sva::f.pvalue(dat[1:200, -(1:5)], study$mod[-(1:5), ], null[-(1:5), , drop = FALSE]))
  expect_true(is.na(ours[[201]]))
  larger <- cbind(study$mod, study$hidden)
  other <- cbind(1, seq_len(24))
  expect_warning(ours <- f.pvalue(study$dat, larger, other), "not nested")
  expect_close(ours, sva::f.pvalue(study$dat, larger, other))
})
