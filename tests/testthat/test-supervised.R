classified <- function(n = 90, seed = 1) {
  set.seed(seed)
  class <- stats::setNames(factor(rep(c("z", "a", "m"), length.out = n), c("z", "m", "a")), paste0("s", seq_len(n)))
  view <- function(p, prefix) {
    values <- rbind(2 * diag(3)[c(1:3, 1:3), class], matrix(0, p - 6, n)) + rnorm(p * n)
    structure(values, dimnames = list(paste0(prefix, seq_len(p)), names(class)))
  }
  list(views = list(a = view(40, "a"), b = view(20, "b")), class = class)
}

drawn <- function(expression) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  grDevices::dev.control("enable")
  force(expression)
  texts <- rapply(lapply(grDevices::recordPlot()[[1]], function(step) as.list(step[[2]])), identity, "character")
  unname(texts)
}

test_that("a supervised fit predicts a factor with its own levels, from any view", {
  known <- classified()
  new <- classified(seed = 2)
  fit <- calculateCCA(known$views, method = "supervised", outcome = rev(known$class))
  expect_gt(fit$heldout_score, 0.9)
  expect_output(print(fit), "balanced accuracy")
  predicted <- predict(fit, new$views["b"], "outcome")
  expect_identical(levels(predicted), levels(new$class))
  expect_identical(names(predicted), names(new$class))
  expect_gt(mean(predicted == new$class), 0.85)
  probabilities <- predict(fit, new$views, probabilities = TRUE)
  expect_identical(colnames(probabilities), levels(new$class))
  expect_close(rowSums(probabilities), rep(1, 90))
  expect_lt(testCCA(known$views, fit, n_splits = 4)$pvalue[[2]], 0.01)
  expect_error(calculateCCA(known$views, method = "supervised"), "needs an `outcome`")
})

test_that("a number is predicted from one experiment, and from a column of it", {
  known <- classified()
  size <- colSums(known$views$a[c(1, 4), ])
  x <- SummarizedExperiment::SummarizedExperiment(list(logs = known$views$a), colData = data.frame(size))
  x <- runCCA(x, method = "supervised", outcome = "size")
  fit <- S4Vectors::metadata(x)$CCA
  expect_gt(cor(predict(fit, x, "outcome"), size), 0.95)
  expect_identical(predict(fit, known$views$a, "outcome"), predict(fit, x, "outcome"))
  expect_error(predict(fit, x, probabilities = TRUE), "is a number")
  expect_identical(ccaAssociations(x)[1, 1:2], data.frame(component = "CC1", column = "size"))
})

test_that("the plots of a supervised fit show its classes and features", {
  known <- classified()
  fit <- calculateCCA(known$views, method = "supervised", outcome = known$class)
  expect_true(all(c("Held-out scores", "m") %in% drawn(plot(fit, "samples"))))
  expect_true(sprintf("Balanced accuracy %.2f", fit$heldout_score) %in% drawn(plot(fit, "confusion")))
  expect_match(drawn(plot(fit, "roc")), "z: AUC", all = FALSE)
  expect_true("CC2" %in% drawn(plot(fit, "tuning")))
  expect_true(all(c("a1", "b2") %in% drawn(plotSignature(known$views, fit))))
  expect_true("X" %in% drawn(plot(fit, "genome", chromosome = rep(c("chr2", "chrX"), each = 20))))
})

test_that("factors part what is shared from what is private, and are stored as an embedding", {
  views <- linked(widths = c(a = 40, b = 30))
  private <- rnorm(150)
  views$b <- views$b + outer(rnorm(30), private)
  cells <- SingleCellExperiment::SingleCellExperiment(list(logcounts = views$a), colData = data.frame(private))
  SingleCellExperiment::altExp(cells, "b") <- SummarizedExperiment::SummarizedExperiment(list(logcounts = views$b))
  cells <- runFactors(runCCA(cells))
  factors <- S4Vectors::metadata(cells)$Factors
  expect_identical(factors$private_to, c(CC1 = NA, b_1 = "b"))
  expect_identical(SingleCellExperiment::reducedDim(cells, "Factors"), factors$scores)
  expect_close(colSums(factors$variance)[["b"]], mean(cor(t(views$b), qr.Q(qr(factors$scores)))^2) * 2)
  table <- ccaAssociations(cells, "Factors")
  expect_identical(table$component[[1]], "b_1")
  expect_close(table$r_squared[[1]], cor(private, factors$scores[, "b_1"])^2)
  expect_identical(dimnames(ccaLoadings(factors, view = "b")), list(rownames(views$b), c("CC1", "b_1")))
  expect_true("b_1" %in% drawn(plot(factors)))
  expect_true("private" %in% drawn(plotAssociations(table)))
  expect_identical(ncol(calculateFactors(cells, n_private = c(main = 2, b = 0))$scores), 3L)
})

test_that("the factors of a supervised fit are judged by its held-out scores", {
  known <- classified()
  fit <- calculateCCA(known$views, method = "supervised", outcome = known$class)
  factors <- calculateFactors(known$views, fit, n_shared = 2, n_private = 0)
  expect_equal(ccaAssociations(data.frame(known$class), factors), ccaAssociations(data.frame(known$class), fit))
  expect_true("Held-out scores" %in% drawn(plot(factors, "samples")))
})

test_that("what predict() or plot() would misread is refused", {
  known <- classified()
  names(known$views) <- c("mrna", "protein")
  with_blank <- replace(as.character(known$class), 1, "")
  expect_warning(fit <- calculateCCA(known$views, method = "supervised", outcome = with_blank), "89 of 90")
  expect_setequal(levels(predict(fit, known$views, "outcome")), c("a", "m", "z"))
  expect_error(predict(fit, known$views, type = "prob"), "no argument 'type'")
  expect_error(predict(fit, stats::setNames(known$views, c("mRNA", "protein")), "outcome"), "Did you mean 'mrna'")
  with_mirna <- list(mirna = known$views$mrna, protein = known$views$protein)
  expect_warning(predicted <- predict(fit, with_mirna, "outcome"), "Is it 'mrna'")
  expect_identical(predicted, predict(fit, known$views["protein"], "outcome"))
  expect_error(drawn(plot(fit, "samples", col = c("x", "y"))), class = "omicsbridge_unnamed_colours")
  expect_error(drawn(plot(fit, "samples", col = "class")), class = "omicsbridge_unnamed_colours")
})

test_that("a MultiAssayExperiment's patients are units, and its columns colour no sample by position", {
  known <- classified()
  shuffled <- lapply(known$views, function(view) view[, 90:1])
  mae <- MultiAssayExperiment::MultiAssayExperiment(shuffled, data.frame(class = known$class, donor = gl(30, 3)))
  mae$sex <- as.integer(mae$donor) %% 2
  fit <- calculateCCA(mae, ncomponents = 2, cv_groups = "donor")
  expect_error(drawn(plot(fit, "samples", col = mae$class)), class = "omicsbridge_unnamed_colours")
  means <- tapply(fit$embedding[names(known$class), 1], mae$donor, mean)
  table <- ccaAssociations(mae, fit)
  found <- table$pvalue[table$component == "CC1" & table$column == "sex"]
  expect_equal(found, stats::cor.test(means, 1:30 %% 2)$p.value)
})
