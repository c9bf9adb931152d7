# Errors and warnings. The engine sends each as a kind, its arguments, a finding and clauses of advice. A finding or a
# clause is a list of parts, each with a role: "text", "constant", "name" or "setting". The user's own words only ever
# come as text, which is left alone. R/callers.R says what each function calls the rest.

.r_constants <- c(None = "NULL", True = "TRUE", False = "FALSE", "NaN" = "NA")

.condition_class <- function(kind, family) {
  paste0("omicsbridge_", c(kind, family))
}

# For what R itself finds wrong. The pieces in `...` make the message.
.refuse <- function(kind, ..., arguments = list()) {
  text <- paste0(...)
  stop(errorCondition(text, arguments = arguments, class = .condition_class(kind, "error")))
}

.warn <- function(kind, ..., arguments = list()) {
  text <- paste0(...)
  warning(warningCondition(text, arguments = arguments, class = .condition_class(kind, "warning")))
}

.not_found <- function(name, what, known) {
  nearest <- known[which.min(utils::adist(name, known))]
  hint <- if (length(nearest)) paste0(" Did you mean '", nearest, "'?")
  .refuse("not_found", "No ", what, " named '", name, "'.", hint, arguments = list(name = name))
}

# What comes as plain text, such as another library's error, has no kind of its own.
.as_message <- function(message) {
  if (!is.character(message)) {
    return(message)
  }
  list(kind = "other", arguments = list(), finding = list(list(role = "text", text = message)), advice = list())
}

.signal_error <- function(message, caller) {
  .refuse(message$kind, .word_message(message, caller), arguments = message$arguments)
}

.signal_warning <- function(message, caller) {
  .warn(message$kind, .word_message(message, caller), arguments = message$arguments)
}

.word_message <- function(message, caller) {
  finding <- .word_parts(message$finding, caller)
  followable <- Filter(function(clause) .can_follow(clause, caller), message$advice)
  clauses <- c(caller$advice[[message$kind]], vapply(followable, .word_parts, character(1), caller = caller))
  paste(c(finding, .word_advice(clauses)), collapse = " ")
}

# "A, b, or c."
.word_advice <- function(clauses) {
  last <- length(clauses)
  if (!last) {
    return(NULL)
  }
  if (last > 1L) {
    clauses[[last]] <- paste("or", clauses[[last]])
  }
  advice <- paste(clauses, collapse = ", ")
  paste0(toupper(substr(advice, 1L, 1L)), substring(advice, 2L), ".")
}

.can_follow <- function(clause, caller) {
  code <- Filter(function(part) part$role %in% c("name", "setting"), clause)
  all(vapply(code, function(part) caller$offers(part$text), logical(1)))
}

.word_parts <- function(parts, caller) {
  paste(vapply(parts, .word_part, character(1), terms = caller$terms), collapse = "")
}

.word_part <- function(part, terms) {
  switch(part$role,
    text = part$text,
    constant = .r_constants[[part$text]],
    name = sprintf("`%s`", .translated(part$text, terms)),
    setting = sprintf("`%s = %s`", .translated(part$text, terms), .translated(part$value, .r_constants))
  )
}

.translated <- function(word, dictionary) {
  if (word %in% names(dictionary)) dictionary[[word]] else word
}

# A method must take its generic's dots, where `type = "prob"` would be ignored without a word.
.refuse_further_arguments <- function(...) {
  if (...length()) {
    .refuse("unknown_argument", "predict() has no argument '", c(...names(), "")[[1]], "' here.")
  }
}
