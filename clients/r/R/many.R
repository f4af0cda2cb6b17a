#' Train or cross-validate many models at once
#'
#' The trials share the binned data and run side by side, on the GPUs or the CPU's threads. They
#' take turns if memory is short. A trial runs by itself if it has a custom objective or metric, or
#' keeps a model of `survival_cox`.
#'
#' @inheritParams lgb.cv
#' @inheritParams lgb.train
#' @param params_list A list with each trial's `params`, as in [lgb.train()]; or a data frame with
#'   a row for each trial, such as [expand.grid()] gives, in which `NA` leaves a parameter out.
#' @param verbose Below 0 says nothing, 0 gives warnings, and 1 also information.
#' @param keep_models Whether each result holds its folds' models in `boosters`.
#' @return A list of what [lgb.train()] or [lgb.cv()] would give for each trial with
#'   `reset_data = TRUE`, in the order and with the names of `params_list`. All have the same folds.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' data <- lgb.Dataset(quakes[-4], label = quakes$mag)
#' grid <- expand.grid(num_leaves = c(4, 16), learning_rate = c(0.1, 0.3))
#' results <- lgb.cv_many(grid, data, early_stopping_rounds = 5, verbose = -1)
#' grid$score <- sapply(results, `[[`, "best_score")
#' grid
#'
#' seeds <- data.frame(seed = 1:3, feature_fraction = 0.5)
#' models <- lgb.train_many(seeds, data, nrounds = 20, verbose = -1)
#' rowMeans(sapply(models, predict, head(quakes)))
#' @export
lgb.train_many <- function(params_list, data, nrounds = 100L, valids = list(), eval = NULL,
                           verbose = 1L, early_stopping_rounds = NULL, serializable = TRUE) {
  data <- as_dataset(data, "data")
  valids <- check_valids(valids)
  is_train <- vapply(valids, identical, NA, data)
  sets <- c(stats::setNames(list(data), names(valids)[is_train][1L]), valids[!is_train])
  run_search(params_list, list(
    data = data, folds = list(sets), measures_training = any(is_train), keeps_models = TRUE,
    serializable = as_flag(serializable, "serializable"),
    plan = function(params) plan_run(params, nrounds, NULL, eval, verbose, early_stopping_rounds),
    run_alone = function(params) {
      lgb.train(params, data, nrounds, valids,
        eval = eval, verbose = verbose, eval_freq = 0L, reset_data = TRUE,
        early_stopping_rounds = early_stopping_rounds, serializable = serializable
      )
    }
  ))
}

#' @rdname lgb.train_many
#' @export
lgb.cv_many <- function(params_list, data, nrounds = 100L, nfold = 3L, eval = NULL, verbose = 1L,
                        stratified = TRUE, folds = NULL, early_stopping_rounds = NULL,
                        eval_train_metric = FALSE, keep_models = FALSE, serializable = TRUE) {
  data <- as_dataset(data, "data")
  folds <- folds %||% make_folds(data, nfold, as_flag(stratified, "stratified"))
  run_search(params_list, list(
    data = data, folds = lapply(check_folds(folds, nrow(data)), fold_sets, data),
    measures_training = as_flag(eval_train_metric, "eval_train_metric"),
    keeps_models = as_flag(keep_models, "keep_models"),
    serializable = as_flag(serializable, "serializable"),
    plan = function(params) plan_run(params, nrounds, NULL, eval, verbose, early_stopping_rounds),
    run_alone = function(params) {
      result <- lgb.cv(params, data, nrounds,
        eval = eval, verbose = verbose, eval_freq = 0L, folds = folds, reset_data = TRUE,
        early_stopping_rounds = early_stopping_rounds, eval_train_metric = eval_train_metric,
        serializable = serializable && keep_models
      )
      if (!keep_models) result$boosters <- list()
      result
    }
  ))
}
