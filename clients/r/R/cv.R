CVBooster <- R6::R6Class("lgb.CVBooster",
  cloneable = FALSE,
  public = list(
    initialize = function() claim(self),
    best_iter = -1L, best_score = NA_real_, record_evals = list(), boosters = list(),
    reset_parameter = function(new_params) {
      for (fold in self$boosters) fold$booster$reset_parameter(new_params)
      invisible(self)
    }
  )
)

# Cuts the shuffled rows, or whole queries, into runs. To stratify rows, it deals them out in the
# order of their labels instead, last column first: that one tells which times are censored.
make_folds <- function(data, nfold, stratified) {
  group <- data$get_field("group")
  n_units <- if (is.null(group)) nrow(data) else length(group)
  if (as_count(nfold, "nfold", least = 2L) > n_units) {
    fail("nfold is ", nfold, ", but there are only ", n_units, " rows or queries")
  }
  units <- sample.int(n_units)
  label <- data$get_field("label")
  fold <- integer(n_units)
  if (stratified && is.null(group) && !is.null(label)) {
    keys <- rev(asplit(as.matrix(label)[units, , drop = FALSE], 2L))
    fold[units[do.call(order, unname(keys))]] <- rep_len(seq_len(nfold), n_units)
  } else {
    fold[units] <- sort(rep_len(seq(nfold, 1L), n_units))
  }
  unname(split(seq_len(nrow(data)), rep(fold, group %||% 1L)))
}

check_folds <- function(folds, n_rows) {
  if (!is.list(folds) || length(folds) < 2L) fail("folds must be a list of two or more vectors")
  lapply(folds, function(rows) {
    sort(as_positions(if (is.list(rows)) rows$fold else rows, n_rows, "folds"))
  })
}

fold_sets <- function(rows, data) {
  list(train = data$slice(seq_len(nrow(data))[-rows]), valid = data$slice(rows))
}

#' Cross-validate
#'
#' Trains a model for each fold, all together, and reports the mean of their results. The data
#' is binned once. Folds are drawn with R's random numbers, so [set.seed()] fixes them.
#'
#' @inheritParams lgb.train
#' @param nfold The number of folds. For ranking, queries are kept whole.
#' @param showsd Whether to print and record the results' standard deviations over the folds.
#' @param stratified Whether to give every fold a like share of each label.
#' @param folds A list of each fold's held-out row numbers, in place of `nfold` and `stratified`.
#' @param eval_train_metric Whether to evaluate the training rows too.
#' @return An `lgb.CVBooster` with `best_iter`, `best_score`, `record_evals` and `boosters`, each of
#'   which is a list that holds a `booster`. With early stopping, those predict at the best round.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' data <- lgb.Dataset(quakes[-4], label = quakes$mag)
#' result <- lgb.cv(list(objective = "regression"), data, early_stopping_rounds = 5, verbose = -1)
#' result$best_score
#' @export
lgb.cv <- function(params = list(), data, nrounds = 100L, nfold = 3L, obj = NULL, eval = NULL,
                   verbose = 1L, record = TRUE, eval_freq = 1L, showsd = TRUE, stratified = TRUE,
                   folds = NULL, init_model = NULL, early_stopping_rounds = NULL,
                   callbacks = list(), reset_data = FALSE, serializable = TRUE,
                   eval_train_metric = FALSE) {
  plan <- plan_run(params, nrounds, obj, eval, verbose, early_stopping_rounds)
  callbacks <- c(callbacks, own_callbacks(plan$params, record, eval_freq))
  judge <- new_judge(plan$params, record, "train")
  base <- as_base(init_model)
  trees <- if (!is.null(base)) base$get_handle()
  data <- as_dataset(data, "data")
  data$suit(plan$params, trees)$scored_handle(plan$params, trees)
  folds <- folds %||% make_folds(data, nfold, as_flag(stratified, "stratified"))

  model <- CVBooster$new()
  is_done <- FALSE
  on.exit(if (!is_done) for (fold in model$boosters) fold$booster$free_training(), add = TRUE)
  for (rows in check_folds(folds, nrow(data))) {
    sets <- fold_sets(rows, data)
    booster <- Booster$new(plan$params, sets$train, init_model = base)
    model$boosters <- c(model$boosters, list(list(booster = booster)))
    booster$set_train_data_name("train")$add_valid(sets$valid, "valid")
  }
  boosters <- lapply(model$boosters, `[[`, "booster")
  run <- list(
    boosters = boosters, plan = plan, judge = judge, showsd = as_flag(showsd, "showsd"),
    measures_training = as_flag(eval_train_metric, "eval_train_metric")
  )
  run_rounds(model, run, callbacks)
  if (judge$stops_early) for (i in seq_along(judge$sizes)) boosters[[i]]$best_iter <- judge$sizes[i]
  for (booster in boosters) finish_booster(booster, reset_data, serializable)
  is_done <- TRUE
  model
}
