#' Methods for a CCA fit
#'
#' `print()`, `summary()` and [plot()][plot.omicsbridge_cca] need no Python. `predict()` also works after [saveRDS()]
#' and [readRDS()].
#'
#' @param x,object A fit from [calculateCCA()].
#' @param newdata New samples, in any form that [calculateCCA()] takes, with any of the fitted views. Features are
#'   matched by name, and each sample is treated alone.
#' @param target A view to predict from the others, in place of scoring; or for a supervised fit `"outcome"`, which
#'   is predicted from whichever views each sample has.
#' @param probabilities Whether to give each class's probability, in place of the likeliest. It implies that target.
#' @param covariates The new samples' covariates, where they cannot be read from `newdata`.
#' @param check_scale Whether to refuse values on another scale than the fit's, such as counts for logs.
#' @param ... Not used; `predict()` refuses any.
#' @return `predict()` returns a list of samples-by-components matrices, or with `target` a features-by-samples
#'   matrix. For the outcome it returns a factor or numbers, or a samples-by-classes matrix. `summary()` returns a data
#'   frame with a row for each component. `print()` returns `x` invisibly.
#' @examples
#' views <- list(a = t(iris[, 1:2]), b = t(iris[, 3:4]))
#' fit <- calculateCCA(views)
#' summary(fit)
#' predict(fit, list(a = views$a[, 1:3]))
#' predict(fit, list(a = views$a[, 1:3]), target = "b")
#' @export
predict.omicsbridge_cca <- function(object, newdata, target = NULL, covariates = NULL, check_scale = TRUE,
                                    probabilities = FALSE, ...) {
  .refuse_further_arguments(...)
  if (probabilities) {
    target <- "outcome"
  }
  if (missing(newdata)) {
    if (identical(target, "outcome")) .refuse("no_newdata", "Give `newdata`, or see the fit's `tables$predictions`.")
    return(object$scores)
  }
  study <- .fitted_views(object, newdata)
  several_features <- vapply(object$loadings[names(study$views)], nrow, integer(1)) > 1L
  study <- .read_views(study, lone_sample = several_features)
  absent <- if (is.null(covariates)) .lacking_columns(object$read_with$covariates, study)
  if (length(absent)) {
    .refuse("covariates_needed", "`newdata` lacks the covariate '", absent[[1]], "'. Add it, or pass `covariates`.")
  }
  covariates <- .with_learnt_transforms(covariates, object$read_with$transforms)
  table <- .sample_table(study, covariates %||% object$read_with$covariates, "covariates")
  views <- study$encoded
  arguments <- list(model = object$model, views = views, covariates = table, target = target, check_scale = check_scale)
  answer <- .call_engine("apply_cca", arguments, .cca_verb(data = "newdata"))
  if (!is.null(target)) {
    return(if (is.null(answer[["outcomes"]])) .with_names(answer) else .outcomes(object, answer, probabilities))
  }
  Map(function(values, view) .named(values, views[[view]]$samples, "CC"), answer, names(answer))
}

.outcomes <- function(fit, answer, probabilities) {
  classes <- unlist(fit$params$classes)
  values <- structure(answer$outcomes, dimnames = list(unlist(answer$samples), classes))
  if (is.null(classes) && probabilities) {
    .refuse("outcome_is_a_number", "The outcome of this fit is a number, so it has no classes.")
  }
  if (is.null(classes)) {
    return(stats::setNames(values[, 1], rownames(values)))
  }
  if (probabilities) values else stats::setNames(factor(classes[max.col(values, "first")], classes), rownames(values))
}

.fitted_views <- function(fit, x) {
  fitted <- names(fit$loadings)
  x <- .as_readable(x)
  if (length(fitted) == 1L && (is.matrix(x) || is(x, "Matrix"))) {
    x <- list(x)
  }
  if (is.list(x) && is.null(names(x)) && length(x) == length(fitted)) {
    names(x) <- fitted
  }
  present <- Filter(function(view) .has_view(x, view), fitted)
  if (!length(present)) {
    .refuse(
      "no_fitted_view",
      "None of the fitted views was found. Pass a list with names among: ", toString(fitted), "."
    )
  }
  .check_spelling(x, fitted, absent = setdiff(fitted, present))
  .as_study(x, present, fit$read_with$assay.type)
}

# Other views may come along. One that is nearly named like an absent view may be that, or just "mirna" beside "mrna".
.check_spelling <- function(x, fitted, absent) {
  others <- if (is.list(x)) setdiff(names(x), fitted)
  for (name in others[nchar(others) > 2L]) {
    distances <- utils::adist(name, absent, ignore.case = TRUE)
    if (any(distances == 0)) {
      .not_found(name, "fitted view", absent[distances == 0])
    }
    if (any(distances == 1)) {
      text <- paste0("'", name, "' is no fitted view, and is not used. Is it '", absent[distances == 1][[1]], "'?")
      .warn("view_not_used", text)
    }
  }
}

.has_view <- function(x, view) {
  if (!is(x, "SummarizedExperiment")) {
    return(view %in% names(x))
  }
  tryCatch(is.list(.as_study(x, view, NULL)), omicsbridge_error = function(error) FALSE)
}

#' @rdname predict.omicsbridge_cca
#' @export
summary.omicsbridge_cca <- function(object, ...) {
  object$summary
}

#' @rdname predict.omicsbridge_cca
#' @export
print.omicsbridge_cca <- function(x, ...) {
  # Earlier fits did not record how many features `subset_row` left, but the others have no loading.
  n_used <- unlist(x[["n_features"]]) %||% vapply(x$loadings, function(values) sum(rowSums(values != 0) > 0), 1L)
  counts <- paste(n_used, "features")
  if (grepl("sparse|supervised", x$params$method)) {
    n_selected <- vapply(x$coefficients, function(values) sum(rowSums(values != 0) > 0), 1L)
    counts <- paste0(counts, ", ", n_selected, " selected")
  }
  sizes <- sprintf("%s (%s)", names(x$loadings), counts)
  cat(sprintf("Fit of %s on %d samples: %s\n", x$params$method, x$params$n_samples, toString(sizes)))
  if (!is.null(x[["heldout_score"]])) {
    measure <- if (length(x$params$classes)) "balanced accuracy" else "R squared"
    cat(sprintf("Held-out %s %.3f\n", measure, x$heldout_score))
  }
  print(round(x$summary[intersect(c("correlation", "heldout_correlation"), names(x$summary))], 3))
  invisible(x)
}
