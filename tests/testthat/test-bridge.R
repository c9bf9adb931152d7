views <- linked()

test_that("integers, NA, logicals and one-row matrices are coerced in R", {
  whole <- lapply(views, function(view) structure(as.integer(round(3 * view)), dim = dim(view)))
  whole$a[2, 5] <- NA
  expect_warning(fit <- calculateCCA(whole, ncomponents = 2), "filled", class = "omicsbridge_warning")
  whole$a[2, 5] <- mean(whole$a[2, ], na.rm = TRUE)
  expect_close(fit$correlations, cancor(t(whole$a), t(whole$b))$cor[1:2])
  one_row <- calculateCCA(list(views$a, views$b[1, , drop = FALSE] > 0))
  expect_close(one_row$correlations^2, summary(lm(views$b[1, ] > 0 ~ t(views$a)))$r.squared)
  expect_error(calculateCCA(views, ncomponents = NA_integer_), "`ncomponents` must be a whole number")
  expect_error(calculateCCA(views, covariates = c(NA, 2:150)), "missing.*'s1'")
})

test_that("errors speak of R's arguments and positions", {
  bad <- lapply(views, unname)
  bad$b[2, 7] <- Inf
  expect_error(calculateCCA(bad), "sample 7, feature 2", class = "omicsbridge_error")
  expect_error(calculateCCA(views, ncomponents = 50), "`ncomponents` is 50")
  expect_error(calculateCCA(views, shrinkge = 1), "Did you mean 'shrinkage'")
  expect_error(calculateCCA(list(views$a, replace(views$b, 8, "n/a"))), "'n/a' in row 2, column 2")
  expect_error(cc(iris, iris[, 1:2]), "column 'Species'")
  study <- batches()
  expect_error(sva(study$dat, study$mod, n.sv = 22), "`n.sv` is 22")
  expect_error(sva(study$dat, cbind(study$mod, again = study$mod[, 2])), "In `mod`.*'again' is aliased")
  expect_error(sva(study$dat, study$mod[-1, ]), "`mod` has 23 rows for 24")
})

test_that("sparse input stays sparse", {
  set.seed(1)
  huge <- Matrix::rsparsematrix(200000, 100000, nnz = 200000)
  fit <- calculateCCA(list(huge, rbind(Matrix::colSums(huge))), shrinkage = 1, cv = NULL)
  expect_gt(fit$correlations, 0.5)
})

test_that("set.seed governs the engine", {
  folds <- function(seed) {
    set.seed(seed)
    calculateCCA(views)$heldout_correlations
  }
  expect_identical(folds(1), folds(1))
  expect_false(identical(folds(1), folds(2)))
})

test_that("mclapply still works afterwards, and inside it", {
  skip_on_os("windows")
  study <- batches(p = 30000)
  count <- function(seed) num.sv(study$dat, study$mod, seed = seed)
  expect_identical(count(1), 2)
  expect_identical(parallel::mclapply(1:2, count, mc.cores = 2), list(2, 2))
})

test_that("a Python without the dependencies is diagnosed with its real error", {
  skip_on_os("windows")
  expect_true(suppressMessages(checkOmicsbridge())$ok)
  system2(reticulate::py_config()$python, c("-m", "venv", "--without-pip", bare <- tempfile()))
  code <- "Sys.unsetenv('PYTHONPATH'); omicsbridge::checkOmicsbridge(); try(omicsbridge::cc(1:9, (1:9)^2))"
  expect_match(in_new_r(code, file.path(bare, "bin", "python")), "No module named 'numpy'.*installOmicsbridge")
})

test_that("fits saved by every release still predict", {
  paths <- list.files(test_path("stored"), full.names = TRUE)
  expect_gt(length(paths), 0)
  for (saved in lapply(paths, readRDS)) {
    expect_equal(predict(saved$cca, saved$views), saved$cca$scores)
    expect_equal(predict(saved$sva, saved$views$a), saved$sva$sv)
    expect_equal(removeSV(saved$views$a, saved$sva), saved$views$a - saved$sva$loadings %*% t(saved$sva$sv))
    expect_output(print(saved$sva), "1 surrogate variables")
  }
})
