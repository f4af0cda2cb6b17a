largest <- function(values, top_n) {
  if (is.null(top_n) || identical(top_n, Inf)) top_n <- max(length(values), 1L)
  utils::head(order(-abs(values)), as_count(top_n, "top_n", least = 1L))
}

draw_bars <- function(values, names, left_margin, cex, ...) {
  if (!length(values)) fail("There is nothing to plot: the model has no splits")
  margins <- graphics::par("mar")
  before <- graphics::par(mar = replace(margins, 2L, left_margin %||% margins[2L]))
  on.exit(graphics::par(before))
  graphics::barplot(rev(values),
    names.arg = rev(names), horiz = TRUE, las = 1L, border = NA,
    cex.names = cex %||% graphics::par("cex.axis"),
    col = ifelse(rev(values) < 0, "firebrick", "steelblue"), ...
  )
}

#' Plot importance and explanations
#'
#' Draws horizontal bars, the largest at the top. An explanation gets a panel for each class.
#'
#' @param tree_imp What [lgb.importance()] gave.
#' @param tree_interpretation_dt One of the tables that [lgb.interpret()] gave.
#' @param top_n The most features to show, or `NULL` for all.
#' @param measure `"Gain"`, `"Cover"` or `"Frequency"`.
#' @param cols The number of panels side by side.
#' @param left_margin The room for the features' names, in lines.
#' @param cex The size of those names.
#' @return `lgb.plot.importance()` gives the rows that it drew, invisibly.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(quakes[-4], quakes$mag, nrounds = 10, verbose = -1)
#' lgb.plot.importance(lgb.importance(model))
#' lgb.plot.interpretation(lgb.interpret(model, quakes, 1)[[1]])
#' @export
lgb.plot.importance <- function(tree_imp, top_n = 10L, measure = "Gain", left_margin = 10L,
                                cex = NULL) {
  measures <- setdiff(names(tree_imp), "Feature")
  if (is_string(measure)) measure <- measures[pmatch(measure, measures)]
  if (!is_string(measure)) fail("measure must be one of ", toString(measures))
  rows <- largest(tree_imp[[measure]], top_n)
  shown <- tree_imp[rows, ]
  draw_bars(shown[[measure]], shown$Feature, left_margin, cex,
    main = "Feature importance", xlab = measure
  )
  invisible(shown)
}

#' @rdname lgb.plot.importance
#' @export
lgb.plot.interpretation <- function(tree_interpretation_dt, top_n = 10L, cols = 1L,
                                    left_margin = 10L, cex = NULL) {
  panels <- setdiff(names(tree_interpretation_dt), "Feature")
  if (!is.data.frame(tree_interpretation_dt) || !length(panels)) {
    fail("tree_interpretation_dt must be one of the tables from lgb.interpret()")
  }
  if (length(panels) > 1L) {
    cols <- as_count(cols, "cols", least = 1L)
    before <- graphics::par(mfrow = c(ceiling(length(panels) / cols), cols))
    on.exit(graphics::par(before))
  }
  for (panel in panels) {
    values <- tree_interpretation_dt[[panel]]
    rows <- largest(values, top_n)
    draw_bars(values[rows], tree_interpretation_dt$Feature[rows], left_margin, cex, main = panel)
  }
  invisible(NULL)
}
