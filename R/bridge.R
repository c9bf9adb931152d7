# Calls into the engine, and the translation of what comes back.

.call_engine <- function(entry, arguments, terms = character()) {
  answer <- .engine()$call(entry, arguments)
  for (text in answer$warnings) {
    warning(warningCondition(.in_r_terms(text, terms), class = "omicsbridge_warning"))
  }
  if (!is.null(answer$error)) {
    .refuse(.in_r_terms(answer$error, terms))
  }
  .from_engine(answer$value)
}

.refuse <- function(...) {
  text <- paste0(...)
  stop(errorCondition(text, class = "omicsbridge_error"))
}

# `terms` gives the caller's own names for the engine's arguments.
.in_r_terms <- function(text, terms) {
  for (name in names(terms)) {
    text <- gsub(sprintf("`%s`", name), sprintf("`%s`", terms[[name]]), text, fixed = TRUE)
  }
  text <- gsub("`(\\w+_cca)`", "`method = \"\\1\"`", text)
  phrases <- c(
    " to None" = " to NULL", " to False" = " to FALSE", "(NaN)" = "(NA)", "with NaN" = "with NA",
    "missing=" = "missing = ", "or probabilistic_cca" = "or method = \"probabilistic\"",
    "Run: pip install torch (it is the extra `deep`)" = "Run installOmicsbridge(deep = TRUE)",
    ", or reduce a view with `use_rep`" = "", ", reduce a view with `use_rep`," = ""
  )
  for (phrase in names(phrases)) {
    text <- gsub(phrase, phrases[[phrase]], text, fixed = TRUE)
  }
  text
}

.from_engine <- function(value) {
  if (is.list(value) && identical(value[["omicsbridge_type"]], "table")) {
    columns <- lapply(value$columns, function(column) if (length(column)) as.vector(unlist(column)) else logical())
    return(data.frame(columns, row.names = unlist(value$rows), check.names = FALSE))
  }
  if (is.list(value)) {
    return(lapply(value, .from_engine))
  }
  if (length(dim(value)) == 1L) as.vector(value) else value
}

# Drawn from R's generator, so that set.seed() governs the engine.
.seed <- function() {
  sample.int(.Machine$integer.max, 1L)
}

.with_seed <- function(options) {
  if (length(options) && (is.null(names(options)) || !all(nzchar(names(options))))) {
    .refuse("Every argument in `...` needs a name.")
  }
  if (is.null(options[["rng"]])) {
    options$rng <- .seed()
  }
  options$rng <- as.integer(options$rng)
  options
}

`%||%` <- function(value, otherwise) {
  if (is.null(value)) otherwise else value
}

.named <- function(values, rows, prefix) {
  dimnames(values) <- list(rows, sprintf("%s%d", prefix, seq_len(ncol(values))))
  values
}

.with_names <- function(answer) {
  structure(answer$values, dimnames = list(unlist(answer$features), unlist(answer$samples)))
}
