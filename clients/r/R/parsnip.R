#' The parsnip engine
#'
#' Once both packages are loaded, `parsnip::boost_tree()` has the engine `"quickwood"` for
#' regression and classification. parsnip calls this function to fit. Factors reach the model as
#' categories, not as indicator columns.
#'
#' @param x The predictors.
#' @param y The outcome: numbers or a factor.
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
#' @param counts Whether `mtry` is a number of columns, or else a share of them.
#' @param ... Any other parameters, such as `device`, as given to `parsnip::set_engine()`.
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
                          early_stopping_rounds = NULL, validation = 0, counts = TRUE, ...) {
  if (as_flag(counts, "counts") && !is.null(feature_fraction_bynode)) {
    n_columns <- as_count(feature_fraction_bynode, "mtry, unless counts = FALSE,", least = 1L)
    feature_fraction_bynode <- min(n_columns / ncol(x), 1)
  }
  params <- list(
    objective = "auto", verbosity = -1L, num_iterations = num_iterations, max_depth = max_depth,
    learning_rate = learning_rate, feature_fraction_bynode = feature_fraction_bynode,
    min_data_in_leaf = min_data_in_leaf, min_gain_to_split = min_gain_to_split,
    bagging_fraction = bagging_fraction, bagging_freq = if (bagging_fraction < 1) 1L,
    early_stopping_round = early_stopping_rounds, seed = sample.int(.Machine$integer.max, 1L)
  )
  target <- read_label(y, merge_params(main_names(params), main_names(list(...))))
  if (!is.null(weights)) weights <- as.double(weights)
  data <- lgb.Dataset(x, label = target$label, weight = weights)
  valids <- list()
  if (!is.numeric(validation) || !isTRUE(validation >= 0 & validation < 1)) {
    fail("validation must be a share of the rows, from 0 to below 1")
  }
  if (validation > 0) {
    rows <- sample.int(nrow(x), ceiling(validation * nrow(x)))
    valids$validation <- data$slice(rows)
    data <- data$slice(seq_len(nrow(x))[-rows])
  } else if (!is.null(early_stopping_rounds)) {
    fail("stop_iter needs rows to watch: give set_engine() a share of them as validation")
  }
  model <- lgb.train(target$params, data, valids = valids, reset_data = TRUE)
  model$data_processor <- list(factor_levels = target$levels)
  model
}

# parsnip's name of each argument, ours, and the function in dials that gives its range.
parsnip_arguments <- list(
  c("trees", "num_iterations", "trees"),
  c("tree_depth", "max_depth", "tree_depth"),
  c("learn_rate", "learning_rate", "learn_rate"),
  c("mtry", "feature_fraction_bynode", "mtry"),
  c("min_n", "min_data_in_leaf", "min_n"),
  c("loss_reduction", "min_gain_to_split", "loss_reduction"),
  c("sample_size", "bagging_fraction", "sample_prop"),
  c("stop_iter", "early_stopping_rounds", "stop_iter")
)

class_probabilities <- function(values, object) {
  if (!is.matrix(values)) values <- cbind(1 - values, values)
  stats::setNames(as.data.frame(unname(values)), object$lvl)
}

register_prediction <- function(mode, type, own_type, post = NULL) {
  arguments <- list(object = quote(object$fit), newdata = quote(new_data))
  arguments$type <- own_type
  parsnip::set_pred("boost_tree", mode, "quickwood", type, list(
    pre = NULL, post = post, func = c(fun = "predict"), args = arguments
  ))
}

register_parsnip_engine <- function() {
  if ("quickwood" %in% parsnip::get_from_env("boost_tree")$engine) return(invisible())
  for (mode in c("regression", "classification")) {
    parsnip::set_model_engine("boost_tree", mode, "quickwood")
    parsnip::set_dependency("boost_tree", "quickwood", "quickwood", mode)
    parsnip::set_fit("boost_tree", mode, "quickwood", list(
      interface = "data.frame", protect = c("x", "y", "weights"),
      func = c(pkg = "quickwood", fun = "quickwood_fit"), defaults = list()
    ))
    parsnip::set_encoding("boost_tree", mode, "quickwood", list(
      predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
      allow_sparse_x = TRUE
    ))
    register_prediction(mode, "raw", NULL)
  }
  for (names in parsnip_arguments) {
    range <- list(pkg = "dials", fun = names[3L])
    parsnip::set_model_arg("boost_tree", "quickwood", names[1L], names[2L], range, FALSE)
  }
  register_prediction("regression", "numeric", "response", function(values, object) unname(values))
  register_prediction("classification", "class", "class")
  register_prediction("classification", "prob", "response", class_probabilities)
}
