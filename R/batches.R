#' Correct known batches
#'
#' Removes known batches' shifts and differences in spread, by ComBat for log-scale values and by ComBat-seq for counts.
#' The result is for plots, clustering and prediction. To test, put the batch in the design of [differential()].
#'
#' `predict()` corrects new samples of the same batches, each alone. It needs no design: every sample counts as one at
#' the covariates' mean. A batch of one sample has only its mean adjusted, and is refused for counts.
#'
#' @inheritParams calculateSVA
#' @param batch A sample column, or a label for each sample.
#' @param design What is to be kept: a formula or a model matrix. By default, the container's own, less its terms that
#'   involve `batch`. Without one, whatever differs between the batches is removed, biology included.
#' @param reference For logs: a batch to leave unchanged, and bring the others to.
#' @param mean_only For logs: whether to leave each batch its own spread.
#' @param parametric For logs: whether the batches' effects have parametric priors.
#' @param counts Whether `x` holds counts. By default the values decide.
#' @param check_scale Whether to refuse values that contradict `counts`, or new ones on another scale than the fit's.
#' @param name The assay to write. By default `"combat"`, or for counts `"combat_seq"`.
#' @param object A fit.
#' @param newdata New samples, in any form that `x` may take. Features are matched by name.
#' @param ... Not used; `predict()` refuses any.
#' @return A SummarizedExperiment gets the assay, if its main experiment was corrected, and the fit in
#'   `metadata(x)[[name]]`. Otherwise the corrected matrix is returned, with the fit as its attribute `fit`. The fit has
#'   `batches`, `shifts` (features by batches) and `adjusted` (which features were). `predict()` returns a matrix.
#' @examples
#' set.seed(1)
#' batch <- rep(c("a", "b"), each = 8)
#' values <- matrix(rnorm(300 * 16, 8), 300) + outer(rnorm(300), batch == "b")
#' corrected <- correctBatches(values[, 2:15], batch[2:15])
#' attr(corrected, "fit")
#' head(predict(attr(corrected, "fit"), values[, c(1, 16)], batch = c("a", "b")))
#' @export
correctBatches <- function(x, batch, design = NULL, reference = NULL, mean_only = FALSE, parametric = TRUE,
                           counts = NULL, view = NULL, assay.type = NULL, data = NULL, check_scale = TRUE,
                           name = NULL) {
  if (missing(design)) {
    design <- .without_batch(.design_held_by(x), batch)
  }
  study <- .one_view(x, view, assay.type %||% if (isTRUE(counts)) I("counts"))
  study <- .with_sample_data(.read_views(study, arguments = "x"), data)
  assay <- study$encoded[[1]]
  options <- list(mean_only = mean_only, parametric = parametric)
  options$reference <- if (!is.null(reference)) as.character(reference)
  arguments <- list(
    data = assay, batch = .sample_table(study, batch, "batch"),
    design = .design_for(study, design, study$data, "design"),
    counts = counts, check_scale = check_scale, options = .encode_setting(options)
  )
  answer <- .call_engine("correct_batches", arguments, .combat_verb())
  corrected <- structure(answer$values, dimnames = .dimnames_of(assay))
  batches <- unlist(answer$batches)
  fit <- list(
    method = answer$method, batches = batches, adjusted = stats::setNames(answer$adjusted, assay$features),
    shifts = structure(answer$shifts, dimnames = list(assay$features, batches)), model = answer$model,
    read_with = list(view = names(study$views), assay.type = study$assays)
  )
  class(fit) <- "omicsbridge_combat"
  if (!.is_main_assay(corrected, x)) {
    attr(corrected, "fit") <- fit
    return(corrected)
  }
  name <- name %||% fit$method
  is_ours <- inherits(.stored_in(x)[[name]], "omicsbridge_combat") && !name %in% study$assays
  if (name %in% SummarizedExperiment::assayNames(x) && !is_ours) {
    .refuse("name_taken", "The assay '", name, "' already holds something else. Choose another `name`.")
  }
  SummarizedExperiment::assay(x, name) <- corrected
  .with_result(x, fit, name)
}

#' @rdname correctBatches
#' @export
predict.omicsbridge_combat <- function(object, newdata, batch, check_scale = TRUE, ...) {
  .refuse_further_arguments(...)
  study <- .read_views(.fitted_view(object, newdata), lone_sample = TRUE, arguments = "newdata")
  is_one_label <- length(batch) == 1L && !batch %in% .known_columns(study)
  labels <- if (is_one_label) as.character(batch) else .sample_table(study, batch, "batch")
  arguments <- list(model = object$model, data = study$encoded[[1]], batch = labels, check_scale = check_scale)
  .with_names(.call_engine("correct_new", arguments, .combat_verb(data = "newdata")))
}

#' @rdname correctBatches
#' @export
print.omicsbridge_combat <- function(x, ...) {
  counts <- sprintf("%d of %d features", sum(x$adjusted), length(x$adjusted))
  cat("Fit of ", x$method, " to ", counts, ", for the batches ", toString(x$batches), "\n", sep = "")
  invisible(x)
}

.without_batch <- function(design, batch) {
  if (!inherits(design, "formula") || !is.character(batch) || length(batch) != 1L) {
    return(design)
  }
  kept <- Filter(function(term) !batch %in% all.vars(str2lang(term)), labels(stats::terms(design)))
  if (length(kept)) stats::reformulate(kept, env = environment(design))
}

.is_main_assay <- function(values, x) {
  is(x, "SummarizedExperiment") && identical(dim(values), dim(x)) && identical(rownames(values), rownames(x))
}

# R keeps the records of what it has corrected, so the engine cannot give this warning.
.warn_if_corrected <- function(x, study) {
  assay <- unlist(study$assays)
  stored <- .stored_in(x)
  by_sva <- unlist(lapply(.stored_fits(x), `[[`, "corrected"))
  remedy <- if (!length(assay) || !is.character(assay)) {
    NULL
  } else if (inherits(stored[[assay]], "omicsbridge_combat")) {
    "batch in the design"
  } else if (assay %in% by_sva) {
    "surrogate variables in the model"
  }
  if (!is.null(remedy)) {
    text <- paste0("Tests on '", assay, "' are too optimistic. Test the uncorrected values, with the ", remedy, ".")
    .warn("test_on_corrected_values", text)
  }
}
