# Turns a label into numbers, and settles the objective and the number of classes by it.
read_label <- function(label, params) {
  if (inherits(label, "Surv")) return(read_survival(label, params))
  if (is.data.frame(label) && length(label) == 1L) return(read_label(label[[1L]], params))
  if (is.data.frame(label) && all(vapply(label, is.logical, NA))) label <- as.matrix(label)
  if (is.character(label) && NCOL(label) == 1L) label <- factor(label)
  levels <- levels(label)
  if (identical(params[["objective"]], "auto")) {
    is_binary <- is.logical(label) || length(levels) == 2L
    otherwise <- if (is.factor(label)) "multiclass" else "regression"
    # The library chooses by the labels that a file or a Dataset brings.
    params$objective <- if (is_binary) "binary" else if (!is.null(label)) otherwise
  }
  if (!is.factor(label)) return(list(label = label, params = params))
  if (length(levels) < 2L) fail("A factor label needs at least two levels")
  if (!is.function(params[["objective"]])) {
    traits <- objective_traits(params)
    if (traits$is_multiclass) {
      if (!isTRUE((params[["num_class"]] %||% length(levels)) == length(levels))) {
        warning("num_class gives way to the label's ", length(levels), " levels", call. = FALSE)
      }
      params$num_class <- length(levels)
    } else if (length(levels) > 2L || !traits$is_probability) {
      objective <- param_value(params, "objective")
      fail("The objective ", objective, " does not suit a factor of ", length(levels), " levels")
    }
  }
  list(label = as.integer(label) - 1L, params = params, levels = levels)
}

# A continued model keeps its classes, and its objective unless another is given.
continued_label <- function(label, params, base) {
  is_inherited <- identical(params[["objective"]], "auto")
  if (is_inherited) params$objective <- objective_of(base)
  levels <- base$data_processor$factor_levels
  is_named <- is.factor(label) || is.character(label) || (is.numeric(levels) && is.numeric(label))
  if (!is.null(levels) && is_named) {
    unknown <- setdiff(label, c(levels, NA))
    if (length(unknown)) fail("init_model has no class '", unknown[1L], "'")
    label <- factor(label, levels)
  }
  target <- read_label(label, params)
  if (is_inherited) target$params$objective <- NULL
  target$levels <- levels %||% target$levels
  target
}

#' Train a model straight from data
#'
#' Makes the Dataset, chooses the objective by the label, and calls [lgb.train()].
#'
#' @inheritParams lgb.train
#' @inheritParams lgb.Dataset
#' @param data A matrix, a sparse matrix, a data frame, a file's name or an `lgb.Dataset`.
#' @param label What to predict: numbers, logicals, a factor or text. With two levels, the model
#'   gives the probability of the second. Several columns of numbers or logicals give an output for
#'   each. A `survival::Surv` object gives a survival model.
#' @param weights A weight for each row.
#' @param objective An objective's name or function. `"auto"` is `"binary"` for logicals and two
#'   levels, `"multiclass"` for more levels, and `"regression"` for numbers. For a `Surv` it is
#'   `"survival_cox"`, or `"survival_aft"` unless times are censored only on the right. With
#'   `init_model` it is that model's.
#' @param num_threads The number of threads. `NULL` takes all that the process may use.
#' @param ... Other arguments of [lgb.train()], such as `valids`.
#' @return An `lgb.Booster`.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(iris[-5], iris$Species, nrounds = 20, verbose = -1)
#' table(predict(model, iris, type = "class"), iris$Species)
#' @export
lightgbm <- function(data, label = NULL, weights = NULL, params = list(), nrounds = 100L,
                     verbose = 1L, eval_freq = 1L, early_stopping_rounds = NULL, init_model = NULL,
                     callbacks = list(), serializable = TRUE, objective = "auto", init_score = NULL,
                     num_threads = NULL, colnames = NULL, categorical_feature = NULL, ...,
                     eval = NULL) {
  arguments <- list(objective = list(...)[["obj"]] %||% objective, num_threads = num_threads)
  params <- merge_params(main_names(arguments), main_names(params))
  base <- as_base(init_model)
  target <- if (is.null(base)) read_label(label, params) else continued_label(label, params, base)
  fields <- list(label = target$label, weight = weights, init_score = init_score)
  fields <- fields[lengths(fields) > 0L]
  if (inherits(data, "lgb.Dataset")) {
    data <- as_dataset(data, "data")
    own <- sapply(names(fields), data$get_field, simplify = FALSE)
    if (is.null(own[["label"]])) own$label <- NULL
    on.exit(for (name in names(own)) data$set_field(name, own[[name]]))
  } else {
    data <- lgb.Dataset(data)
  }
  for (name in names(fields)) data$set_field(name, fields[[name]])
  data$set_colnames(colnames)
  if (!is.null(categorical_feature)) data$set_categorical_feature(categorical_feature)
  model <- lgb.train(target$params, data, nrounds,
    verbose = verbose, eval_freq = eval_freq, early_stopping_rounds = early_stopping_rounds,
    init_model = base, callbacks = callbacks, serializable = FALSE, eval = eval, ...
  )
  model$params$objective <- model$params[["objective"]] %||% objective_of(model)
  name_classes(model, target$levels %||% model$data_processor$factor_levels, serializable)
}
