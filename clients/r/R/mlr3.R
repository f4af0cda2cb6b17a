# A task's classes in the model's order. Of two, the model predicts the positive one.
task_classes <- function(task) {
  if ("twoclass" %in% task$properties) c(task$negative, task$positive) else task$class_names
}

task_offset <- function(task, classes) {
  if (!"offset" %in% task$properties) return(NULL)
  if (length(classes) <= 2L) return(task$offset$offset)
  as.matrix(as.data.frame(task$offset)[paste0("offset_", classes)])
}

# With several outputs for one label, the offset is taken off the label, and added in predicting.
shifts_label <- function(params) {
  param_value(params, "objective") == "normal" || length(params[["alpha"]]) > 1L
}

task_dataset <- function(task, classes, params, weights, reference = NULL) {
  truth <- task$truth()
  offset <- task_offset(task, classes)
  if (shifts_label(params)) {
    truth <- truth - (offset %||% 0)
    offset <- NULL
  }
  lgb.Dataset(task$data(cols = task$feature_names),
    reference = reference, weight = weights, init_score = offset,
    label = if (is.null(classes)) truth else match(as.character(truth), classes) - 1L
  )
}

# `weights_of` gives a task's weights, if the learner is to use them.
train_learner <- function(learner, task, weights_of, params, base = NULL) {
  values <- learner$param_set$get_values(tags = "train")
  own <- main_names(values[!names(values) %in% c("eval", "callbacks")])
  classes <- if (task$task_type == "classif") task_classes(task)
  label <- if (!is.null(classes)) factor(classes, classes) else 0
  params <- read_label(label, framework_params(merge_params(own, params)))$params
  data <- task_dataset(task, classes, params, weights_of(task))
  held <- task$internal_valid_task
  valids <- if (!is.null(held)) {
    list(valid = task_dataset(held, classes, params, weights_of(held), data))
  }
  stops_early <- !is.null(values$early_stopping_rounds)
  if (stops_early && is.null(held)) fail("early_stopping_rounds needs the learner's field validate")
  model <- lgb.train(params, data,
    valids = valids, eval = values$eval, callbacks = values$callbacks, init_model = base,
    reset_data = TRUE, serializable = FALSE
  )
  if (!stops_early) model$best_iter <- -1L
  name_classes(model, classes)
}

predict_task <- function(learner, task) {
  model <- learner$model
  offset <- task_offset(task, model$data_processor$factor_levels)
  is_shifted <- !is.null(offset) && shifts_label(model$params)
  values <- predict(model, task$data(cols = learner$state$feature_names),
    params = learner$param_set$get_values(tags = "predict"), init_score = if (!is_shifted) offset
  )
  if (is_shifted) values + outer(offset, colnames(values) != "sd") else values
}

# The parameters that a regression learner's predict type calls for.
regression_objective <- function(learner) {
  params <- switch(learner$predict_type,
    se = list(objective = "normal"),
    quantiles = list(objective = "quantile", alpha = learner$quantiles),
    list()
  )
  if (learner$predict_type == "quantiles" && is.null(learner$quantile_response)) {
    fail("The predict type quantiles needs the learner's fields quantiles and quantile_response")
  }
  given <- learner$param_set$values
  for (name in intersect(names(params), names(given))) {
    if (param_value(given, name) != param_value(params, name)) {
      needed <- paste(name, "=", toString(params[[name]]))
      fail("The predict type ", learner$predict_type, " needs ", needed)
    }
  }
  params
}

regression_prediction <- function(learner, task) {
  wanted <- regression_objective(learner)
  trained <- learner$model$params
  for (name in names(wanted)) {
    if (param_value(trained, name) != param_value(wanted, name)) {
      fail("The model was trained with another ", name, ". Train again for this predict type")
    }
  }
  values <- unname(as.matrix(predict_task(learner, task)))
  switch(learner$predict_type,
    response = {
      is_one_of_several <- ncol(values) > 1L && objective_of(learner$model) != "normal"
      column <- if (is_one_of_several) match(learner$quantile_response, trained$alpha) else 1L
      list(response = values[, column])
    },
    se = list(response = values[, 1L], se = values[, 2L]),
    quantiles = list(
      quantiles = structure(values, probs = learner$quantiles, response = learner$quantile_response)
    )
  )
}

# The place in the record of the round at which the model predicts.
chosen_report <- function(model) {
  values <- unlist(model$record_evals$valid[[1L]]$eval)
  if (model$best_iter > 0L) match(model$best_score, values) else length(values)
}

# What both learners have. They inherit from different classes of mlr3.
learner_public <- list(
  importance = function() {
    if (is.null(self$model)) fail("The learner has not been trained")
    measures <- lgb.importance(self$model)
    unused <- setdiff(self$state$feature_names, measures$Feature)
    stats::setNames(c(measures$Gain, numeric(length(unused))), c(measures$Feature, unused))
  },
  selected_features = function() names(which(self$importance() > 0))
)

learner_active <- list(
  internal_valid_scores = function() self$state$internal_valid_scores,
  internal_tuned_values = function() self$state$internal_tuned_values,
  validate = function(value) {
    if (!missing(value)) private$.validate <- mlr3::assert_validate(value)
    private$.validate
  }
)

learner_private <- list(
  .validate = NULL,
  .train = function(task) train_learner(self, task, private$.get_weights, private$.objective()),
  # A model that stopped early, or whose trees DART has rescaled, is not the start of a longer one.
  .hotstart = function(task) {
    values <- self$param_set$values
    before <- self$model$params
    n_more <- values$num_iterations - (self$state$param_vals$num_iterations %||% 100L)
    is_start <- is.null(values$early_stopping_rounds) && param_value(before, "boosting") != "dart"
    if (!is_start || n_more < 1L) return(private$.train(task))
    params <- c(private$.objective(), num_iterations = n_more, before["seed"])
    train_learner(self, task, private$.get_weights, params, self$model)
  },
  .extract_internal_valid_scores = function() {
    record <- self$model$record_evals$valid
    if (is.null(record)) return(stats::setNames(list(), character()))
    lapply(record, function(series) series$eval[[chosen_report(self$model)]])
  },
  .extract_internal_tuned_values = function() {
    if (self$model$best_iter <= 0L) return(stats::setNames(list(), character()))
    list(num_iterations = chosen_report(self$model))
  }
)

learner_description <- function(task_type, predict_types, properties = NULL) {
  list(
    id = paste0(task_type, ".quickwood"), param_set = new_param_set(),
    predict_types = predict_types, packages = "quickwood", label = "Quickwood",
    feature_types = unname(mlr3::mlr_reflections$task_feature_types[
      c("lgl", "int", "dbl", "chr", "fct", "ord", "pxc", "dte")
    ]),
    properties = c(
      "weights", "missings", "offset", "new_levels", "importance", "selected_features",
      "hotstart_forward", "validation", "internal_tuning", properties
    ),
    man = "quickwood::mlr_learners_quickwood"
  )
}

#' The mlr3 learners
#'
#' Once both packages are loaded, mlr3 has the learners `"classif.quickwood"` and
#' `"regr.quickwood"`. They take every type of feature, missing values, new levels, weights and
#' offsets. They give importance, validate, tune `num_iterations` by early stopping, and hotstart.
#' In regression, the predict type `"se"` trains with the objective `normal`, and `"quantiles"` with
#' `quantile`.
#'
#' The hyperparameters are the library's, under their main names, with `early_stopping_rounds`,
#' `eval` and `callbacks` as in [lgb.train()]. As is usual in mlr3, `num_threads` starts at 1, and
#' [set.seed()] fixes the model unless `seed` is given. `bagging_fraction` needs no `bagging_freq`.
#'
#' @name mlr_learners_quickwood
#' @aliases mlr_learners_classif.quickwood mlr_learners_regr.quickwood
#' @format R6 classes that inherit from mlr3's `LearnerClassif` and `LearnerRegr`.
#' @examples
#' if (requireNamespace("mlr3", quietly = TRUE)) {
#'   learner <- mlr3::lrn("classif.quickwood", validate = 0.2, early_stopping_rounds = 5)
#'   learner$train(mlr3::tsk("iris"))
#'   learner$internal_tuned_values
#' }
#' @export
LearnerClassifQuickwood <- R6::R6Class("LearnerClassifQuickwood",
  inherit = mlr3::LearnerClassif,
  public = c(learner_public, initialize = function() {
    about <- learner_description("classif", c("response", "prob"), c("twoclass", "multiclass"))
    do.call(super$initialize, about)
  }),
  active = learner_active,
  private = c(learner_private, .objective = function() list(), .predict = function(task) {
    classes <- self$model$data_processor$factor_levels
    values <- predict_task(self, task)
    response <- likeliest_class(values, self$model)
    if (self$predict_type == "response") return(list(response = response))
    chances <- as.matrix(class_probabilities(values, list(lvl = classes)))
    list(response = response, prob = chances / rowSums(chances))
  })
)

#' @rdname mlr_learners_quickwood
#' @export
LearnerRegrQuickwood <- R6::R6Class("LearnerRegrQuickwood",
  inherit = mlr3::LearnerRegr,
  public = c(learner_public, initialize = function() {
    do.call(super$initialize, learner_description("regr", c("response", "se", "quantiles")))
  }),
  active = learner_active,
  private = c(learner_private,
    .objective = function() regression_objective(self),
    .predict = function(task) regression_prediction(self, task)
  )
)

register_mlr3_learners <- function() {
  mlr3::mlr_learners$add("classif.quickwood", LearnerClassifQuickwood)
  mlr3::mlr_learners$add("regr.quickwood", LearnerRegrQuickwood)
}
