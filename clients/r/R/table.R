# R's matrices and data frames in the form that qwr_table() reads.

table_kinds <- c(dense = 0L, by_row = 1L, by_column = 2L, columns = 3L)

is_sparse <- function(data) isS4(data) && methods::is(data, "sparseMatrix")

check_table <- function(data) {
  if (!(is.matrix(data) || is.data.frame(data) || (isS4(data) && methods::is(data, "Matrix")))) {
    fail(
      "The data must be a matrix, a sparse matrix, a data frame or a file's name, not a ",
      class(data)[1L]
    )
  }
  data
}

# Text gets its levels in the order of its bytes, so that the locale does not change the model.
as_column <- function(values, name) {
  if (NCOL(values) != 1L) fail("Column '", name, "' holds several columns")
  if (is.character(values) || is.factor(values)) {
    text <- enc2utf8(as.character(values))
    levels <- if (is.factor(values)) levels(values) else sort(unique(text), method = "radix")
    levels <- levels[!is.na(levels)]
    return(structure(match(text, levels) - 1L, levels = levels, ordered = is.ordered(values)))
  }
  if (!typeof(values) %in% c("double", "integer", "logical")) {
    fail("Column '", name, "' is of type ", typeof(values), ", not numbers, logicals or a factor")
  }
  as.double(values)
}

sparse_table <- function(data) {
  if (inherits(data, "dgRMatrix")) {
    return(list(table_kinds[["by_row"]], dim(data), data@x, data@p, data@j))
  }
  if (!inherits(data, "dgCMatrix")) {
    for (form in c("dMatrix", "generalMatrix", "CsparseMatrix")) data <- methods::as(data, form)
  }
  list(table_kinds[["by_column"]], dim(data), data@x, data@p, data@i)
}

# A data frame's columns are found by name, unless the features were never given names.
select_columns <- function(columns, features) {
  if (is.null(features) || identical(names(columns), features)) return(columns)
  if (identical(features, paste0("Column_", seq_along(features) - 1L))) return(columns)
  found <- match(features, names(columns))
  # LightGBM's model files have underscores for spaces.
  found[is.na(found)] <- match(features[is.na(found)], chartr(" ", "_", names(columns)))
  if (anyNA(found)) fail("The data frame lacks the column '", features[is.na(found)][1L], "'")
  columns[found]
}

as_table <- function(data, features = NULL) {
  if (is.data.frame(check_table(data))) {
    columns <- select_columns(as.list(data), features)
    shape <- c(nrow(data), length(columns))
    return(list(table_kinds[["columns"]], shape, Map(as_column, columns, names(columns))))
  }
  if (is_sparse(data)) return(sparse_table(data))
  data <- as.matrix(data)
  if (!is.numeric(data) && !is.logical(data)) {
    fail("A matrix must hold numbers or logicals, not ", typeof(data), ". Data frames take text")
  }
  if (!is.double(data)) storage.mode(data) <- "double"
  list(table_kinds[["dense"]], dim(data), data)
}

#' Turn a data frame's categories into integers
#'
#' Replaces factor, text and logical columns with integer codes, and gives the rules with which to
#' code other data alike. [lgb.Dataset()] and [predict.lgb.Booster()] take data frames as they are,
#' so this is only needed to make a matrix.
#'
#' @param data A data frame or data table. It is not changed.
#' @param rules The rules from an earlier call, or `NULL` to make them.
#' @return A list of the converted `data` and the `rules`, which have a named vector of codes for
#'   each column. `NA` and values that have no rule become 0, or -1 in a logical column.
#' @examples
#' coded <- lgb.convert_with_rules(iris)
#' coded$rules
#' lgb.convert_with_rules(iris[c(1, 51), ], coded$rules)$data
#' @export
lgb.convert_with_rules <- function(data, rules = NULL) {
  if (!is.data.frame(data)) fail("data must be a data frame, not a ", class(data)[1L])
  rules <- rules %||% Filter(Negate(is.null), lapply(data, rule_for))
  for (name in intersect(names(rules), names(data))) {
    codes <- unname(rules[[name]][match(as.character(data[[name]]), names(rules[[name]]))])
    codes[is.na(codes)] <- if (is.logical(data[[name]])) -1L else 0L
    data[[name]] <- codes
  }
  left <- names(data)[!vapply(data, is.numeric, NA)]
  if (length(left)) warning("These columns are still not numbers: ", toString(left), call. = FALSE)
  list(data = data, rules = rules)
}

rule_for <- function(values) {
  if (is.logical(values)) return(c(`FALSE` = 0L, `TRUE` = 1L))
  if (!is.factor(values) && !is.character(values)) return(NULL)
  levels <- levels(as.factor(values))
  stats::setNames(seq_along(levels), levels)
}
