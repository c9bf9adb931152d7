#' Methods for an SVA fit
#'
#' `print()`, `summary()` and `plot()` need no Python. `predict()` is frozen SVA: it needs no design, treats each new
#' sample alone, and also works after [saveRDS()] and [readRDS()].
#'
#' @param x,object A fit from [calculateSVA()].
#' @param newdata New samples, in any form that [calculateSVA()] takes. Features are matched by name.
#' @param type `"sv"` for the new samples' surrogate variables, or `"corrected"` for their values with those removed,
#'   on the fit's log scale.
#' @param which The two surrogate variables to draw.
#' @param ... Passed to the drawing function.
#' @return `predict()` returns a matrix of samples by surrogate variables, or of features by samples. `summary()`
#'   returns a data frame of each design term and the share of it that the surrogate variables explain. `print()` and
#'   `plot()` return `x` invisibly.
#' @examples
#' set.seed(1)
#' values <- outer(rnorm(500), rnorm(24)) + matrix(rnorm(500 * 24), 500)
#' group <- gl(2, 10)
#' fit <- calculateSVA(values[, 1:20], ~group, data = data.frame(group))
#' summary(fit)
#' plot(fit, col = group)
#' predict(fit, values[, 21:24])
#' @export
predict.omicsbridge_sva <- function(object, newdata, type = c("sv", "corrected"), ...) {
  corrected <- match.arg(type) == "corrected"
  if (missing(newdata)) {
    return(if (corrected) .refuse("Corrected values need `newdata`; pass the fitted data for theirs.") else object$sv)
  }
  one_matrix <- !is.null(dim(newdata)) && !is(newdata, "SingleCellExperiment") || is.atomic(newdata)
  view <- if (!one_matrix || .has_view(newdata, object$read_with$view)) object$read_with$view
  on_counts <- if (!is.null(object$params$pseudocount)) I("counts")
  study <- .one_view(newdata, view, object$read_with$assay.type[[object$read_with$view]] %||% on_counts)
  assay <- .encode_assay(study$views[[1]], "newdata", lone_sample = TRUE)
  answer <- .call_engine("apply_sva", list(model = object$model, data = assay, corrected = corrected), .sva_terms)
  if (corrected) .with_names(answer) else .named(answer, assay$samples, "SV")
}

#' @rdname predict.omicsbridge_sva
#' @export
summary.omicsbridge_sva <- function(object, ...) {
  data.frame(term = as.character(names(object$confounding)), share_explained = as.numeric(object$confounding))
}

#' @rdname predict.omicsbridge_sva
#' @export
print.omicsbridge_sva <- function(x, ...) {
  cat(sprintf(
    "%d surrogate variables (method '%s') from %d samples and %d features\n",
    x$n.sv, x$params$method, x$params$n_samples, x$params$n_features
  ))
  if (x$n.sv && length(x$confounding)) {
    shares <- sprintf("%s %.0f%%", names(x$confounding), 100 * x$confounding)
    cat("Share of each design term that they explain:", toString(shares), "\n")
  }
  invisible(x)
}

#' @rdname predict.omicsbridge_sva
#' @export
plot.omicsbridge_sva <- function(x, which = c(1L, 2L), ...) {
  if (!x$n.sv) {
    .refuse("There is no surrogate variable to draw.")
  }
  values <- if (x$n.sv == 1L) cbind(Sample = seq_len(nrow(x$sv)), x$sv) else x$sv[, which]
  .draw(
    graphics::plot, list(...),
    x = values[, 1], y = values[, 2], xlab = colnames(values)[[1]], ylab = colnames(values)[[2]], pch = 16
  )
  invisible(x)
}
