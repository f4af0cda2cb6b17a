# The engines in parsnip's registry, and the predictions of smaller models.

dials_range <- function(name, ...) list(pkg = "dials", fun = name, ...)

# By parsnip's name of each argument: ours, and its range for tuning.
parsnip_arguments <- list(
  trees = list("num_iterations", dials_range("trees")),
  tree_depth = list("max_depth", dials_range("tree_depth")),
  learn_rate = list("learning_rate", dials_range("learn_rate", range = c(-3, -0.5))),
  mtry = list("feature_fraction_bynode", dials_range("mtry")),
  min_n = list("min_data_in_leaf", dials_range("min_n")),
  loss_reduction = list("min_gain_to_split", dials_range("loss_reduction")),
  sample_size = list("bagging_fraction", dials_range("sample_prop", range = c(0.5, 1))),
  stop_iter = list("early_stopping_rounds", dials_range("stop_iter"))
)

engine_ranges <- list(
  num_leaves = dials_range("num_leaves"),
  lambda_l1 = dials_range("penalty_L1"),
  lambda_l2 = dials_range("penalty_L2"),
  feature_fraction = dials_range("mtry_prop"),
  drop_rate = dials_range("dropout", range = c(0, 0.5))
)

class_probabilities <- function(values, object) {
  if (!is.matrix(values)) values <- cbind(1 - values, values)
  stats::setNames(as.data.frame(unname(values)), object$lvl)
}

# parsnip names the columns of several outcomes after them. Of `normal` it wants the mean.
numeric_predictions <- function(values, object) {
  if (objective_of(object$fit) == "normal") values <- values[, "mean"]
  if (is.matrix(values)) as.data.frame(`rownames<-`(values, NULL)) else unname(values)
}

# For each mode, parsnip's types of prediction: ours, and what reshapes it.
parsnip_predictions <- list(
  regression = list(numeric = list("response", numeric_predictions)),
  classification = list(class = list("class", NULL), prob = list("response", class_probabilities))
)

register_mode <- function(engine, mode, defaults) {
  parsnip::set_model_engine("boost_tree", mode, engine)
  parsnip::set_dependency("boost_tree", engine, "quickwood", mode)
  parsnip::set_fit("boost_tree", mode, engine, list(
    interface = "data.frame", protect = c("x", "y", "weights"),
    func = c(pkg = "quickwood", fun = "quickwood_fit"), defaults = defaults
  ))
  parsnip::set_encoding("boost_tree", mode, engine, list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = TRUE
  ))
  predictions <- c(parsnip_predictions[[mode]], list(raw = list(NULL, NULL)))
  for (type in names(predictions)) {
    arguments <- list(object = quote(object$fit), newdata = quote(new_data))
    arguments$type <- predictions[[type]][[1L]]
    parsnip::set_pred("boost_tree", mode, engine, type, list(
      pre = NULL, post = predictions[[type]][[2L]], func = c(fun = "predict"), args = arguments
    ))
  }
}

register_engine <- function(engine, defaults, has_submodels) {
  for (mode in names(parsnip_predictions)) register_mode(engine, mode, defaults)
  for (name in names(parsnip_arguments)) {
    own <- parsnip_arguments[[name]]
    is_submodel <- has_submodels && name == "trees"
    parsnip::set_model_arg("boost_tree", engine, name, own[[1L]], own[[2L]], is_submodel)
  }
  # set_engine() drops what is registered as an argument's original name, so these get another.
  for (name in names(engine_ranges)) {
    original <- paste0("engine_", name)
    parsnip::set_model_arg("boost_tree", engine, name, original, engine_ranges[[name]], FALSE)
  }
}

register_parsnip_engine <- function() {
  if ("quickwood" %in% parsnip::get_from_env("boost_tree")$engine) return(invisible())
  register_engine("quickwood", list(), has_submodels = TRUE)
  register_engine("quickwood_dart", list(boosting = "dart"), has_submodels = FALSE)
}

# The rounds that a model trained with each number of `trees` would predict with.
submodel_rounds <- function(model, trees) {
  n_trained <- model$params[["num_iterations"]]
  trees <- as_positions(trees, n_trained, "trees")
  if (param_value(model$params, "boosting") == "dart" && any(trees < n_trained)) {
    fail("DART's later rounds change earlier trees. To tune trees, use the engine quickwood_dart")
  }
  rounds <- model$data_processor$submodels
  rounds[pmin(trees, length(rounds))]
}

#' @rawNamespace S3method(parsnip::multi_predict, "_quickwood.Booster")
#' @exportS3Method NULL
multi_predict._quickwood.Booster <- function(object, new_data, type = NULL, trees = NULL, ...) {
  if (...length()) fail("multi_predict() does not take ", toString(names(list(...))))
  types <- names(parsnip_predictions[[object$spec$mode]])
  type <- type %||% types[1L]
  if (!is_string(type) || !type %in% types) fail("type must be one of ", toString(types))
  trees <- sort(trees %||% object$fit$params[["num_iterations"]], na.last = TRUE)
  tables <- Map(function(count, rounds) {
    object$spec$method$pred[[type]]$args$num_iteration <- rounds
    vctrs::vec_cbind(tibble::tibble(trees = count), predict(object, new_data, type = type))
  }, trees, submodel_rounds(object$fit, trees))
  rows <- rep(seq_len(nrow(new_data)), length(trees))
  tibble::tibble(.pred = vctrs::vec_split(do.call(vctrs::vec_rbind, tables), rows)$val)
}
