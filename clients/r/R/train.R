check_valids <- function(valids) {
  if (!is.null(valids) && (!is.list(valids) || !has_unique_names(valids))) {
    fail("valids must be a list of Datasets, each with a name of its own")
  }
  if ("start_iter" %in% names(valids)) fail("The record needs the name start_iter for itself")
  lapply(valids, as_dataset, "Each of valids")
}

#' Train a model
#'
#' Trains on a Dataset, with validation sets, custom objectives and metrics, and early stopping.
#' An error or an interrupt ends training and frees the memory that it held.
#'
#' @param params A named list of parameters, under LightGBM's names and aliases. They win over the
#'   arguments of the same meaning. `device` is `"auto"` by default, which takes a GPU if the job
#'   repays starting it; `"gpu"` and `"cuda"` insist on one, and `num_gpu` uses several.
#'   `interaction_constraints` is a list of vectors of column names, or of numbers from 1; the
#'   columns that it does not name form one more group. `monotone_constraints` may name its columns,
#'   as in `c(age = 1, price = -1)`.
#' @param data The `lgb.Dataset` to train on.
#' @param nrounds The number of rounds.
#' @param valids A named list of Datasets to evaluate after each round. It may hold `data`.
#' @param obj An objective's name, or a `function(preds, dtrain)` that gives a list of `grad` and
#'   `hess`. With several classes, all three vectors hold class after class.
#' @param eval Metrics to add to those in `params`: a name, a `function(preds, dtrain)` that gives
#'   a list of `name`, `value` and `higher_better`, or a list of both kinds.
#' @param verbose Below 0 says nothing, 0 gives warnings, and 1 also information and results.
#' @param record Whether to keep the results in `record_evals`.
#' @param eval_freq The number of rounds between printed results.
#' @param init_model An `lgb.Booster`, or its file, whose training to continue from its best round.
#'   It is not changed. Its objective holds unless another with the same link is given.
#' @param early_stopping_rounds Stop once any metric on any validation set has not improved for so
#'   many rounds. The parameters `first_metric_only` and `early_stopping_min_delta` apply.
#' @param callbacks Functions to call after each round, or before it if their attribute
#'   `is_pre_iteration` is `TRUE`. Each gets an environment with `model`, `iteration`,
#'   `begin_iteration`, `end_iteration`, `eval_list` and `eval_err_list`, and may set
#'   `met_early_stop` there to end training.
#' @param reset_data Whether to let go of the training data afterwards, with its GPU memory. The
#'   model then predicts as before, but its `update()` and `eval()` methods fail.
#' @param serializable Whether the model is to survive [saveRDS()].
#' @return An `lgb.Booster`. Its `best_iter` and `best_score` are those of the first metric on the
#'   first validation set; prediction and saving stop at that round by default.
#'   `device` says where it was trained.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' is_train <- seq_len(nrow(quakes)) <= 800
#' train <- lgb.Dataset(quakes[is_train, -4], label = quakes$mag[is_train])
#' valid <- lgb.Dataset.create.valid(train, quakes[!is_train, -4], label = quakes$mag[!is_train])
#' model <- lgb.train(list(objective = "regression"), train,
#'   valids = list(valid = valid), early_stopping_rounds = 5, eval_freq = 10
#' )
#' model$best_iter
#' @export
lgb.train <- function(params = list(), data, nrounds = 100L, valids = list(), obj = NULL,
                      eval = NULL, verbose = 1L, record = TRUE, eval_freq = 1L, init_model = NULL,
                      early_stopping_rounds = NULL, callbacks = list(), reset_data = FALSE,
                      serializable = TRUE) {
  data <- as_dataset(data, "data")
  valids <- check_valids(valids)
  plan <- plan_run(params, nrounds, obj, eval, verbose, early_stopping_rounds)
  is_train <- vapply(valids, identical, NA, data)
  train_name <- names(valids)[is_train]
  callbacks <- c(callbacks, own_callbacks(plan$params, record, eval_freq))
  judge <- new_judge(plan$params, record, train_name)

  booster <- Booster$new(plan$params, data, init_model = as_base(init_model))
  on.exit(booster$free_training())
  if (any(is_train)) booster$set_train_data_name(train_name[1L])
  for (name in names(valids)[!is_train]) booster$add_valid(valids[[name]], name)
  run <- list(
    boosters = list(booster), plan = plan, judge = judge, measures_training = any(is_train)
  )
  run_rounds(booster, run, callbacks)
  finish_booster(booster, reset_data, serializable)
  on.exit()
  booster
}

#' Read the recorded results of training
#'
#' @param booster What [lgb.train()] or [lgb.cv()] gave.
#' @param data_name The set's name in `valids`. Cross-validation has `"valid"` and `"train"`.
#' @param eval_name The metric's name.
#' @param iters The rounds wanted, or `NULL` for all.
#' @param is_err Whether to give the standard deviations over the folds instead.
#' @return A number for each round.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' train <- lgb.Dataset(quakes[-4], label = quakes$mag)
#' model <- lgb.train(list(), train, 5, valids = list(train = train), verbose = -1)
#' lgb.get.eval.result(model, "train", "l2")
#' @export
lgb.get.eval.result <- function(booster, data_name, eval_name, iters = NULL, is_err = FALSE) {
  if (!inherits(booster, "lgb.CVBooster")) as_booster(booster, "booster")
  pick <- function(from, name, what) {
    choices <- setdiff(names(from), "start_iter")
    if (!is_string(name) || !name %in% choices) {
      fail(what, " must be one of those recorded: ", toString(choices))
    }
    from[[name]]
  }
  series <- pick(pick(booster$record_evals, data_name, "data_name"), eval_name, "eval_name")
  values <- unlist(series[[if (as_flag(is_err, "is_err")) "eval_err" else "eval"]])
  if (is.null(values)) fail("Only lgb.cv() with showsd = TRUE records standard deviations")
  if (is.null(iters)) return(values)
  found <- match(iters, booster$record_evals$start_iter - 1L + seq_along(values))
  if (anyNA(found)) fail("Round ", iters[is.na(found)][1L], " was not recorded")
  values[found]
}
