prediction_kinds <- c(
  response = 0L, raw = 1L, leaf = 2L, contrib = 3L, interaction = 4L, interventional = 5L
)

prediction_kind <- function(raw, leaf, contrib) {
  if (contrib) "contrib" else if (leaf) "leaf" else if (raw) "raw" else "response"
}

check_type <- function(type, others = NULL) {
  types <- c("response", "class", "raw", "leaf", "contrib", others)
  if (!is_string(type) || !type %in% types) fail("type must be one of ", toString(types))
}

kind_params <- c(
  raw = "predict_raw_score", leaf = "predict_leaf_index", contrib = "predict_contrib"
)

# The type of prediction, which `params` may choose in place of the default.
chosen_type <- function(type, params) {
  given <- only_params(main_names(params), kind_params)
  if (!length(given)) return(type)
  is_on <- vapply(kind_params, function(name) param_value(given, name) == "1", NA)
  if (!any(is_on)) return(type)
  chosen <- do.call(prediction_kind, as.list(is_on))
  if (!type %in% c("response", chosen)) {
    fail("type is '", type, "', but params has ", kind_params[[chosen]])
  }
  chosen
}

new_predictor <- function(model, kind, rounds, params) {
  .Call(C_predictor_create, model, prediction_kinds[[kind]], rounds, params_text(params))
}

add_background <- function(predictor, rows, target) {
  if (is_string(rows)) fail("background must be a matrix or a data frame, not a file")
  in_context("background", .Call(C_predictor_add_background, predictor, as_table(rows, target)))
}

# From a row of values for each row of the data: [row, feature, feature], with the output second if
# there are several.
as_interactions <- function(values, model) {
  names <- c(model$feature_names(), "(Intercept)")
  n_outputs <- model$num_trees_per_iter()
  cells <- array(values, c(nrow(values), length(names), length(names), n_outputs))
  cells <- aperm(cells, c(1L, 4L, 3L, 2L))
  axes <- if (n_outputs > 1L) 1:4 else -2L
  array(cells, dim(cells)[axes], list(NULL, output_names(model), names, names)[axes])
}

# The library gives a column for each row.
by_row <- function(values, kind) {
  if (nrow(values) == 1L && kind %in% c("response", "raw")) as.vector(values) else t(values)
}

# Initial scores as the library takes them, with a column for each row.
starting_scores <- function(init_score, data, kind, about) {
  if (is.null(init_score)) return(NULL)
  if (is_string(data) || !kind %in% c("response", "raw")) {
    fail("init_score is for the types response, class and raw, and not for files")
  }
  shape <- c(nrow(check_table(data)), about$n_trees_per_round)
  scores <- as_field(init_score, "init_score")
  if (length(scores) != prod(shape) || any(dim(init_score) != shape)) {
    fail("init_score must have ", counted(shape[1L], "row"), " and ", counted(shape[2L], "column"))
  }
  t(matrix(scores, shape[1L], shape[2L]))
}

predict_file <- function(predictor, path, header, request) {
  result <- tempfile()
  on.exit(unlink(result))
  params <- params_text(merge_params(list(header = as_flag(header, "header")), request$params))
  width <- .Call(C_predict_file, predictor, path.expand(path), params, result)
  by_row(matrix(scan(result, quiet = TRUE), width), request$kind)
}

# The classes come one below the other, and are put side by side.
sparse_contributions <- function(predictor, data, about, target = NULL) {
  n_rows <- nrow(data)
  width <- about$n_features + 1L
  n_classes <- about$n_trees_per_round
  slots <- .Call(C_predict_sparse, predictor, as_table(data, target), as.double(n_rows) * n_classes)
  row <- rep(seq_len(n_rows * n_classes) - 1L, diff(slots$p))
  Matrix::sparseMatrix(
    i = row %% n_rows, j = slots$j + row %/% n_rows * width, x = slots$x, index1 = FALSE,
    dims = c(n_rows, width * n_classes), repr = if (inherits(data, "dgRMatrix")) "R" else "C"
  )
}

is_custom <- function(model) identical(model$params[["objective"]], "custom")

with_row_names <- function(values, data) {
  is_numbered <- is.data.frame(data) && .row_names_info(data) < 0L
  if (is_numbered || is.null(rownames(data))) return(values)
  if (is.null(dim(values))) names(values) <- rownames(data) else rownames(values) <- rownames(data)
  values
}

as_row <- function(vector) {
  Matrix::sparseMatrix(
    i = rep(1L, length(vector@i)), j = vector@i, x = vector@x, dims = c(1L, vector@length)
  )
}

#' Predict
#'
#' @param object An `lgb.Booster`.
#' @param newdata A matrix, a sparse matrix or vector, a data frame, or the name of a text file.
#'   Columns are found by name, and others passed over; without names they go by position. A data
#'   frame's values are matched by value, whatever their type, and a new level is missing. A matrix
#'   holds what [data.matrix()] gives: codes from 1 for factors, and days for dates.
#' @param type What to give for each row:
#'   * `"response"`: the prediction, which for a classifier is a probability.
#'   * `"class"`: the likeliest class, counted from 0, or as the label that it stands for if the
#'     model holds its classes. With labels of several columns it is 0 or 1 for each. For other
#'     models it is the response.
#'   * `"raw"`: the sum of the trees, before the objective's transform.
#'   * `"leaf"`: the leaf that it reaches in each tree, from 0.
#'   * `"contrib"`: for each class, the features' SHAP values and then the expected value.
#'   * `"interaction"`: SHAP interaction values, as an array of rows, features and features, with
#'     the classes second if there are several. Summed over its last axis, it gives `"contrib"`.
#'   * `"survival"`: for a survival model, the chance of surviving past each of `times`.
#' @param start_iteration How many rounds to skip.
#' @param num_iteration How many rounds to use. `NULL` means `best_iter` if the model has one, and
#'   0 or less means all.
#' @param header Whether the file's first line holds names.
#' @param params A named list of parameters for prediction, such as `device` and `num_threads`.
#'   `raw_score`, `predict_leaf_index` and `predict_contrib` choose the type too.
#' @param ... Nothing may be given here.
#' @param init_score Raw scores to start from, as in [lgb.Dataset()]. A model that was trained
#'   with them predicts what to add to them.
#' @param background Rows like `newdata`, for `type = "contrib"`. The SHAP values are then
#'   interventional ones against these, and the expected value is their mean raw score.
#' @param times The times of `type = "survival"`, in the labels' units and in any order.
#' @return A vector, or a matrix with a row for each of the data's if there are several values for
#'   each. Contributions for sparse data are sparse.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(iris[-5], iris$Species, nrounds = 10, verbose = -1)
#' predict(model, iris[c(1, 51, 101), ])
#' predict(model, iris[c(1, 51, 101), ], type = "class")
#' @method predict lgb.Booster
#' @rawNamespace S3method(predict, quickwood.Booster, predict.lgb.Booster)
#' @exportS3Method NULL
predict.lgb.Booster <- function(object, newdata, type = "response", start_iteration = NULL,
                                num_iteration = NULL, header = FALSE, params = list(), ...,
                                init_score = NULL, background = NULL, times = NULL) {
  if (...length()) {
    fail("predict() does not take ", toString(names(list(...))), ". See its type and params")
  }
  check_type(type, c("interaction", "survival"))
  params <- with_times(main_names(params), type, times)
  type <- chosen_type(type, params)
  if (type == "response" && is_custom(object)) {
    fail("A custom objective's link is not known. Ask for type = \"raw\", and apply it to that")
  }
  is_vector <- inherits(newdata, "dsparseVector")
  extras <- list(init_score = init_score, background = background)
  if (type == "interaction") extras$predinteraction <- TRUE
  extras <- extras[!vapply(extras, is.null, NA)]
  run <- function(...) {
    predicting_with(object, names(extras))$predict(
      if (is_vector) as_row(newdata) else newdata, start_iteration, num_iteration,
      type == "raw", type == "leaf", type == "contrib", header, params, ...
    )
  }
  values <- do.call(run, extras)
  if (is_vector && type == "contrib") return(methods::as(values, "sparseVector"))
  if (type == "class") values <- likeliest_class(values, object)
  if (type == "interaction") values <- as_interactions(values, object)
  if (!is.null(params[["survival_times"]])) {
    values <- as.matrix(values)
    colnames(values) <- times
  } else if (type %in% c("response", "raw", "class") && is.matrix(values)) {
    colnames(values) <- output_names(object, is_raw = type == "raw")
  }
  with_row_names(values, newdata)
}

#' Prepare a model for many small predictions
#'
#' Keeps the model prepared for one kind of prediction, so that later calls of
#' [predict.lgb.Booster()] with the same arguments skip that work. It does not survive [saveRDS()].
#'
#' @inheritParams predict.lgb.Booster
#' @param model An `lgb.Booster`.
#' @param type `"response"`, `"class"`, `"raw"`, `"leaf"` or `"contrib"`.
#' @param csr Whether the rows will be sparse. The preparation is the same for both.
#' @return The model, invisibly. It is changed in place.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' x <- as.matrix(iris[2:4])
#' model <- lightgbm(x, iris[[1]], nrounds = 10, verbose = -1)
#' lgb.configure_fast_predict(model)
#' predict(model, x[1, , drop = FALSE])
#' @export
lgb.configure_fast_predict <- function(model, csr = FALSE, start_iteration = NULL,
                                       num_iteration = NULL, type = "response", params = list()) {
  check_type(type)
  as_booster(model)$configure_fast_predict(
    csr, start_iteration, num_iteration, type == "raw", type == "leaf", type == "contrib", params
  )
}
