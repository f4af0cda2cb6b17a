#' The parsnip engine
#'
#' Once both packages are loaded, `parsnip::boost_tree()` has the engine `"quickwood"` for
#' regression and classification. parsnip calls this function to fit. Factors reach the model as
#' categories, not as indicator columns.
#'
#' A grid over `trees` trains once, and `parsnip::multi_predict()` gives what each smaller model
#' would. That cannot be done with DART, whose later rounds change earlier trees, so the engine
#' `"quickwood_dart"` trains a model for each value.
#'
#' Any engine argument can be tuned over a grid. `num_leaves`, `lambda_l1`, `lambda_l2`,
#' `feature_fraction` and `drop_rate` also have ranges, from which tune makes a grid.
#'
#' @param x The predictors.
#' @param y The outcome: numbers, in one column or several, or a factor.
#' @param weights Case weights.
#' @param num_iterations `trees`.
#' @param max_depth `tree_depth`.
#' @param learning_rate `learn_rate`.
#' @param feature_fraction_bynode `mtry`.
#' @param min_data_in_leaf `min_n`.
#' @param min_gain_to_split `loss_reduction`.
#' @param bagging_fraction `sample_size`, as a share of the rows.
#' @param early_stopping_rounds `stop_iter`, which needs `validation`.
#' @param validation The share of the rows to hold out at random, to find the best round.
#'   Classes are stratified.
#' @param counts Whether `mtry` is a number of columns, or else a share of them.
#' @param ... Any other parameters, such as `device`, as given to `parsnip::set_engine()`.
#' @param feature_fraction The share of the columns that each tree may use.
#' @return An `lgb.Booster`.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' quickwood_fit(iris[-5], iris$Species, num_iterations = 10)
#' if (requireNamespace("parsnip", quietly = TRUE)) {
#'   spec <- parsnip::boost_tree("classification", "quickwood", trees = 10)
#'   predict(parsnip::fit(spec, Species ~ ., iris), head(iris), type = "prob")
#' }
#' @export
quickwood_fit <- function(x, y, weights = NULL, num_iterations = 100L, max_depth = -1L,
                          learning_rate = 0.1, feature_fraction_bynode = NULL,
                          min_data_in_leaf = 20L, min_gain_to_split = 0, bagging_fraction = 1,
                          early_stopping_rounds = NULL, validation = 0, counts = TRUE, ...,
                          feature_fraction = NULL) {
  engine <- main_names(list(..., feature_fraction = feature_fraction))
  given <- param_table()$main[names(match.call(expand.dots = FALSE))]
  twice <- setdiff(intersect(names(engine), given), "feature_fraction")
  if (length(twice)) fail(twice[1L], " is given both to boost_tree() and to set_engine()")
  if (as_flag(counts, "counts") && !is.null(feature_fraction_bynode)) {
    n_columns <- as_count(feature_fraction_bynode, "mtry, unless counts = FALSE,", least = 1L)
    feature_fraction_bynode <- min(n_columns / ncol(x), 1)
  }
  params <- list(
    num_iterations = num_iterations, max_depth = max_depth, learning_rate = learning_rate,
    feature_fraction_bynode = feature_fraction_bynode, min_data_in_leaf = min_data_in_leaf,
    min_gain_to_split = min_gain_to_split, bagging_fraction = bagging_fraction,
    early_stopping_round = early_stopping_rounds
  )
  target <- read_label(y, framework_params(merge_params(main_names(params), engine)))
  data <- lgb.Dataset(x, label = target$label, weight = if (!is.null(weights)) as.double(weights))
  sets <- hold_out(data, validation, target)

  # For each number of iterations, the rounds that a model of so many would predict with.
  submodels <- integer()
  in_use <- function(best, model) if (best > 0L) best else model$current_iter()
  note <- structure(is_pre_iteration = TRUE, function(env) {
    if (env$iteration > 1L) submodels[env$iteration - 1L] <<- in_use(env$best_iter, env$model)
  })
  model <- lgb.train(target$params, sets$train,
    valids = sets[-1L], callbacks = list(note), reset_data = TRUE, serializable = FALSE
  )
  submodels <- c(submodels, in_use(model$best_iter, model))
  name_classes(model, target$levels)
  model$data_processor$submodels <- submodels
  model
}

# Evenly spaced rows are held out, from an order that is random within each class.
hold_out <- function(data, share, target) {
  if (!is.numeric(share) || !isTRUE(share >= 0 & share < 1)) {
    fail("validation must be a share of the rows, from 0 to below 1")
  }
  if (share == 0) {
    if (as.integer(param_value(target$params, "early_stopping_round")) > 0L) {
      fail("stop_iter needs rows to watch: give set_engine() a share of them as validation")
    }
    return(list(train = data))
  }
  rows <- sample.int(nrow(data))
  if (!is.null(target$levels)) rows <- rows[order(target$label[rows])]
  n_held <- ceiling(share * length(rows))
  held <- ceiling((seq_len(n_held) - 0.5) * length(rows) / n_held)
  list(train = data$slice(sort(rows[-held])), validation = data$slice(sort(rows[held])))
}
