#' Differential testing
#'
#' Tests each feature with a moderated t or F, in counts, logs or methylation, beside any surrogate variables. Counts
#' are filtered, normalised and weighted by their precision, and each feature is tested on the samples that it has.
#' With `trend = FALSE, robust = FALSE, correlation = "consensus"`, this is limma's or voom's test.
#'
#' @inheritParams calculateSVA
#' @param contrast A design column or term, or several; `c(column, level, reference)` or `list(added, subtracted)`, as
#'   in DESeq2; or weights for the design's columns, as a vector or as the matrix that limma's `makeContrasts()` gives.
#'   Several are tested together by F. Beside an interaction, a main effect is that where the other columns are 0. By
#'   default, the last term that the SVA does not take as known, with a warning if there are others.
#' @param sv A fit from [calculateSVA()], the name under which [runSVA()] stored one, `"estimate"` to run the default
#'   SVA for this test alone, or `NULL`. By default, the stored one if there is one.
#' @param block For repeated measures: a sample column or labels, such as subjects. By default, the SVA fit's.
#' @param groupby A sample column or labels, such as cell types. SVA (unless `sv` is `NULL`), the test and the q-values
#'   are then each group's own.
#' @param min_effect Test whether the effect is larger than this in size, and not merely whether it is zero.
#' @param trend Whether the variance that features are drawn towards follows their mean.
#' @param robust Whether features with outlying variances keep more of their own, and errors are widened where the
#'   contrast rests on noisier samples than the residual does.
#' @param sample_weights For samples of unequal quality: a sample column, values, or `"estimate"`.
#' @param correlation Within blocks: `"shrunk"` for each feature's own, drawn towards the others'; `"consensus"` for
#'   limma's one value; or a number.
#' @param counts Whether `x` holds counts. By default the SVA fit, or else the values, decide.
#' @param min_count A feature needs this count, at the median depth, in about as many samples as the smallest group has.
#' @param size_factors A sample column or values in proportion to each sample's depth. By default, those of a
#'   DESeqDataSet or a normalised DGEList, and otherwise TMM.
#' @param min_cells With `groupby`, samples that sum fewer cells are left out, where a sample column `ncells` tells.
#' @param assay.type The assay to use. By default the SVA fit's, or else `"counts"`, `"logcounts"` or the first.
#' @param check_scale Whether to refuse values that contradict `counts`, or that have changed since the SVA fit.
#' @return A data frame with a row for each feature: `mean`, `n`, `log2fc` (from counts) or `effect`, `se`, `ci_low`,
#'   `ci_high`, `t`, `df`, `pvalue` and `qvalue`. Several contrasts have an effect each, and `F`. After the default SVA,
#'   `qvalue_strict` says which findings hold even if every factor that tracks the design is technical. Features that
#'   were not tested have `NA`. With `groupby`, or where names repeat, the features are named in a column `feature`.
#'   The attribute `report` has the `contrast`, `n_sv`, and any consensus `correlation` and `sample_weights`.
#' @examples
#' set.seed(1)
#' samples <- data.frame(group = gl(2, 6, labels = c("control", "treated")), batch = rnorm(12))
#' means <- exp(rnorm(500, 5) + outer(rnorm(500, sd = 0.3), samples$batch) + outer(1:500 <= 50, 1:12 > 6))
#' counts <- matrix(rnbinom(500 * 12, mu = means, size = 20), 500)
#' study <- SummarizedExperiment::SummarizedExperiment(list(counts = counts), colData = samples)
#' head(differential(runSVA(study, ~group), ~group, c("group", "treated", "control")))
#' @export
differential <- function(x, design, contrast = NULL, sv = "auto", block = NULL, groupby = NULL, min_effect = 0,
                         trend = TRUE, robust = TRUE, sample_weights = NULL, correlation = "shrunk", counts = NULL,
                         min_count = 10, size_factors = NULL, min_cells = 10, view = NULL, assay.type = NULL,
                         subset_row = NULL, data = NULL, check_scale = TRUE) {
  arguments <- .differential_arguments(
    x, if (missing(design)) .own_design(x) else design, contrast, sv, block, groupby, sample_weights, counts,
    size_factors, view, assay.type, subset_row, data, check_scale,
    min_effect = min_effect, trend = trend, robust = robust, correlation = correlation, min_count = min_count,
    min_cells = min_cells
  )
  answer <- .call_engine("differential", arguments, .differential_verb())
  .as_test_table(answer, arguments$data, is_grouped = !is.null(groupby))
}

# `...` has the settings that the engine takes as they are.
.differential_arguments <- function(x, design, contrast = NULL, sv = "auto", block = NULL, groupby = NULL,
                                    sample_weights = NULL, counts = NULL, size_factors = NULL, view = NULL,
                                    assay.type = NULL, subset_row = NULL, data = NULL, check_scale = TRUE, ...) {
  fit <- .sva_to_use(x, sv, is_grouped = !is.null(groupby))
  reads_fitted_assay <- !is.null(fit) && is.null(view) && is.null(assay.type)
  study <- if (reads_fitted_assay) {
    .fitted_view(fit, x)
  } else {
    .one_view(x, view, assay.type %||% if (!isFALSE(counts)) I("counts"))
  }
  study <- .with_sample_data(.read_views(study, arguments = "x"), data)
  .warn_if_corrected(x, study)
  .warn_of_unused_weights(x)
  if (!is.null(fit)) {
    .require_same_annotations(fit, study)
  }

  # Another assay than the fitted one is not expected to hold the fitted values.
  is_other_assay <- !is.null(fit) && !reads_fitted_assay && !identical(study$assays, fit$read_with$assay.type)
  check_scale <- if (is_other_assay) FALSE else check_scale
  options <- .with_seed(list(..., counts = counts %||% "auto", check_scale = check_scale))
  size_factors <- size_factors %||% if (identical(unname(unlist(study$assays)), "counts")) .own_size_factors(x)
  options$mask_var <- .feature_mask(study, names(study$views), subset_row)
  block <- block %||% if (is.null(fit)) .stored_blocks(x)
  by_sample <- list(block = block, groupby = groupby, size_factors = size_factors, sample_weights = sample_weights)
  options <- c(options, .sample_tables(study, by_sample))

  list(
    data = study$encoded[[1]], design = .design_for(study, design %||% ~1, study$data, "design"),
    contrast = .encode_contrast(contrast), obs = .columns_by_name(study, contrast),
    sv = if (is.null(fit)) sv else .encode_fit(fit), options = .encode_setting(options)
  )
}

.warn_of_unused_weights <- function(x) {
  if (.is_limma_list(x) && !is.null(x[["weights"]])) {
    text <- "The `weights` of `x` are not used. After voom(), pass the counts, whose weights are then found anew."
    .warn("weights_not_used", text)
  }
}

.sample_tables <- function(study, arguments) {
  tables <- list()
  for (name in names(arguments)) {
    value <- arguments[[name]]
    is_rule <- name == "sample_weights" && identical(value, "estimate")
    tables[[name]] <- if (is_rule) value else .sample_table(study, value, name)
  }
  tables
}

# NULL where the engine is to do without, or to estimate its own.
.sva_to_use <- function(x, sv, is_grouped) {
  if (is.null(sv) || inherits(sv, "omicsbridge_sva")) {
    return(sv)
  }
  if (!is.character(sv) || length(sv) != 1L) {
    .refuse("not_a_fit", "`sv` must be a fit from calculateSVA(), or the name of one that runSVA() stored in `x`.")
  }
  stored <- .stored_fits(x)
  if (sv %in% names(stored)) {
    return(stored[[sv]])
  }
  if (!sv %in% c("auto", "estimate")) {
    .not_found(sv, "stored SVA fit", names(stored))
  }
  if (sv == "auto" && !is_grouped) .only_sva(stored)
}

# Samples that a stored fit knows to be repeated measures are so in any test, with its factors or without.
.stored_blocks <- function(x) {
  blocks <- lapply(.stored_fits(x), function(fit) fit$read_with$block)
  Find(Negate(is.null), blocks)
}

.stored_fits <- function(x) {
  Filter(function(entry) inherits(entry, "omicsbridge_sva"), .stored_in(x))
}

.only_sva <- function(stored) {
  if (length(stored) > 1L) {
    .refuse("several_results", "Several SVA fits are stored: ", toString(names(stored)), ". Name one in `sv`.")
  }
  if (length(stored)) stored[[1]]
}

.encode_contrast <- function(contrast) {
  if (is.list(contrast) && !is.data.frame(contrast)) {
    return(.encode_weights(.weights_of_list(contrast)))
  }
  if (is.character(contrast)) {
    return(as.list(unname(contrast)))
  }
  if (!is.matrix(contrast)) {
    return(if (is.numeric(contrast)) .encode_weights(contrast) else .encode_setting(contrast, "contrast"))
  }
  table <- as.data.frame(unname(contrast))
  names(table) <- colnames(contrast) %||% paste("contrast", seq_along(table))
  .encode_table(table, .labels(rownames(contrast), nrow(contrast)))
}

# As in DESeq2: the columns to add, and then any to subtract.
.weights_of_list <- function(columns) {
  if (!length(columns) %in% 1:2 || !all(vapply(columns, is.character, logical(1)))) {
    .refuse("not_a_contrast", "A list as `contrast` names the design columns to add, and then those to subtract.")
  }
  stats::setNames(rep(c(1, -1)[seq_along(columns)], lengths(columns)), unlist(columns))
}

# A vector even where it has one element.
.encode_weights <- function(weights) {
  list(omicsbridge_type = "vector", values = .encode_column(weights), rows = .labels(names(weights), length(weights)))
}

# The column that a contrast names, and the numbers of cells under the name that scanpy gives them.
.columns_by_name <- function(study, contrast) {
  table <- .sample_frame(study, if (is.character(contrast) && length(contrast) == 3L) contrast[[1]])
  table$n_obs_aggregated <- .held_column(study, "ncells")
  if (length(table)) .encode_table(table, study$samples)
}

.as_test_table <- function(answer, assay, is_grouped) {
  table <- answer$table
  table[] <- lapply(table, function(column) if (is.double(column)) replace(column, is.nan(column), NA) else column)
  features <- assay$features
  if (is_grouped) {
    groups <- factor(table[[1]], unique(table[[1]]))
    table <- cbind(table[1], feature = features %||% seq_len(assay$n_features), table[-1])
    table[[1]] <- groups
  } else if (anyDuplicated(features) || anyNA(features)) {
    table <- cbind(feature = features, table)
  } else {
    rownames(table) <- features
  }
  structure(table, report = lapply(answer$report, unlist))
}
