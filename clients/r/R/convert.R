#' Turn a data frame's categories into integers
#'
#' Replaces factor, text and logical columns with integer codes, and gives the rules with which to
#' code other data alike. [lgb.Dataset()] and [predict.lgb.Booster()] take data frames as they are,
#' so this is only needed to make a matrix.
#'
#' @param data A data frame, which is not changed, or a data table, which is converted in place.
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
    if (data.table::is.data.table(data)) {
      data.table::set(data, j = name, value = codes)
    } else {
      data[[name]] <- codes
    }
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
