# The rounds of lgb.train() and lgb.cv(), with their printing and record.

# Sorts the arguments that both take into parameters and functions. `params` wins over the others.
plan_run <- function(params, nrounds, obj, eval, verbose, early_stopping_rounds) {
  arguments <- list(
    num_iterations = nrounds, objective = obj, verbosity = as.integer(verbose),
    early_stopping_round = early_stopping_rounds
  )
  params <- merge_params(main_names(arguments), main_names(params))
  as_count(params[["num_iterations"]], "nrounds", least = 1L)
  objective <- if (is.function(params[["objective"]])) params[["objective"]]
  if (!is.null(objective)) params$objective <- "custom"
  eval <- as.list(c(eval))
  is_function <- vapply(eval, is.function, NA)
  if (!all(is_function | vapply(eval, is.character, NA))) {
    fail("eval must hold functions and the names of metrics")
  }
  params$metric <- unique(unlist(c(params[["metric"]], eval[!is_function])))
  list(params = params, objective = objective, metrics = eval[is_function])
}

# A model is continued from where it predicts and is saved: its best round, if it has one.
as_base <- function(init_model) {
  if (is_string(init_model)) return(Booster$new(modelfile = init_model))
  if (is.null(init_model)) return(NULL)
  model <- as_own_booster(init_model, "init_model")
  if (model$best_iter <= 0L || model$best_iter >= model$current_iter()) return(model)
  base <- Booster$new(model_str = model$save_model_to_string(as_char = FALSE))
  base$data_processor <- model$data_processor
  base
}

result_member <- function(results, name) unlist(lapply(results, `[[`, name), use.names = FALSE)

results_line <- function(env) {
  results <- env$eval_list
  items <- sprintf(
    "%s's %s:%g", result_member(results, "data_name"), result_member(results, "name"),
    result_member(results, "value")
  )
  if (length(env$eval_err_list)) items <- sprintf("%s+%g", items, unlist(env$eval_err_list))
  sprintf("[%d]:  %s", env$iteration, paste(items, collapse = "  "))
}

printing <- function(period) {
  function(env) {
    is_due <- (env$iteration - 1L) %% period == 0L ||
      env$iteration %in% c(env$begin_iteration, env$end_iteration)
    if (is_due && length(env$eval_list)) writeLines(results_line(env))
  }
}

recording <- function(env) {
  if (!length(env$eval_list)) return()
  record <- env$model$record_evals
  record$start_iter <- env$begin_iteration
  for (i in seq_along(env$eval_list)) {
    result <- env$eval_list[[i]]
    set <- record[[result$data_name]] %||% list()
    deviation <- if (length(env$eval_err_list)) env$eval_err_list[i]
    set[[result$name]] <- list(
      eval = c(set[[result$name]][["eval"]], list(result$value)),
      eval_err = c(list(), set[[result$name]][["eval_err"]], deviation)
    )
    record[[result$data_name]] <- set
  }
  env$model$record_evals <- record
}

own_callbacks <- function(params, record, eval_freq) {
  c(
    if (as_count(eval_freq, "eval_freq") > 0L && is_verbose(params)) printing(eval_freq),
    if (as_flag(record, "record")) recording
  )
}

is_verbose <- function(params) as.integer(param_value(params, "verbosity")) > 0L

# Sets each result to its mean over the folds, which are the rows of `values`.
pool_results <- function(env, results, values, run) {
  if (nrow(values) > 1L) {
    pooled <- .Call(C_summarise_folds, values)
    for (i in seq_along(results)) results[[i]]$value <- pooled$mean[i]
    if (run$showsd) env$eval_err_list <- as.list(pooled$deviation)
  }
  env$eval_list <- results
}

evaluate_run <- function(env, run) {
  by_fold <- lapply(run$boosters, function(booster) {
    metrics <- run$plan$metrics
    c(if (run$measures_training) booster$eval_train(metrics), booster$eval_valid(metrics))
  })
  values <- lapply(by_fold, function(results) as.double(result_member(results, "value")))
  pool_results(env, by_fold[[1L]], by_folds(unlist(values), run), run)
}

by_folds <- function(values, run) {
  if (length(values) %% length(run$boosters)) fail("The folds must have the same sets and metrics")
  matrix(values, length(run$boosters), byrow = TRUE)
}

# The results of built-in metrics, from the library's list of them.
builtin_results <- function(metrics, set_names) {
  if (!length(metrics$name) || !length(set_names)) return(list())
  .mapply(list, list(
    data_name = rep(set_names, each = length(metrics$name)), name = make.unique(metrics$name, "_"),
    value = metrics$value[seq_len(length(set_names) * length(metrics$name))],
    higher_better = metrics$higher_better
  ), NULL)
}

# The library trains and measures all folds in one call, unless it needs R's functions.
advance_run <- function(env, run) {
  if (!is.null(run$plan$objective)) {
    for (booster in run$boosters) booster$update(fobj = run$plan$objective)
    return(evaluate_run(env, run))
  }
  trainers <- lapply(run$boosters, function(booster) booster$get_trainer())
  sets <- lapply(run$boosters, function(booster) booster$set_names())
  is_custom <- length(run$plan$metrics) > 0L
  first_set <- if (is_custom) max(lengths(sets)) else as.integer(!run$measures_training)
  metrics <- .Call(C_step_folds, trainers, first_set, lengths(sets))
  for (booster in run$boosters) booster$changed()
  if (is_custom) return(evaluate_run(env, run))
  measured <- if (run$measures_training) sets[[1L]] else sets[[1L]][-1L]
  pool_results(env, builtin_results(metrics, measured), by_folds(metrics$value, run), run)
}

# `run` has the `boosters`, the `plan`, the `judge`, and the flags `measures_training` and `showsd`.
run_rounds <- function(model, run, callbacks) {
  if (!all(vapply(callbacks, is.function, NA))) fail("callbacks must be a list of functions")
  is_before <- vapply(callbacks, function(f) isTRUE(attr(f, "is_pre_iteration")), NA)
  n_done <- run$boosters[[1L]]$current_iter()
  env <- list2env(list(
    model = model, iteration = n_done, begin_iteration = n_done + 1L,
    end_iteration = n_done + as.integer(run$plan$params$num_iterations),
    best_iter = -1L, best_score = NA_real_, met_early_stop = FALSE, eval_err_list = list()
  ))
  # New rounds have to beat the model that they start from.
  if (n_done > 0L && run$judge$stops_early) {
    evaluate_run(env, run)
    run$judge$hear(env, run$boosters)
  }
  for (iteration in seq(env$begin_iteration, env$end_iteration)) {
    env$iteration <- iteration
    env$eval_list <- env$eval_err_list <- list()
    for (callback in callbacks[is_before]) callback(env)
    advance_run(env, run)
    for (callback in callbacks[!is_before]) callback(env)
    run$judge$hear(env, run$boosters)
    if (env$met_early_stop) break
  }
  model$best_iter <- env$best_iter
  model$best_score <- env$best_score
}

# A Cox model's baseline hazard must be that of the rounds with which it predicts.
finish_booster <- function(booster, reset_data, serializable) {
  if (is_cox(booster$params)) {
    .Call(C_trainer_fit_baseline, booster$get_trainer(), max(booster$best_iter, 0L))
  }
  if (as_flag(reset_data, "reset_data")) booster$free_training()
  if (as_flag(serializable, "serializable")) booster$save_raw()
  booster
}
