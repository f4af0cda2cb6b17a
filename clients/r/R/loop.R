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

# `run` has the `boosters`, a function to `evaluate` them into the environment that it is given, the
# `plan` and the `judge`.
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
    run$evaluate(env)
    run$judge$hear(env, run$boosters)
  }
  for (iteration in seq(env$begin_iteration, env$end_iteration)) {
    env$iteration <- iteration
    env$eval_list <- env$eval_err_list <- list()
    for (callback in callbacks[is_before]) callback(env)
    for (booster in run$boosters) booster$update(fobj = run$plan$objective)
    run$evaluate(env)
    for (callback in callbacks[!is_before]) callback(env)
    run$judge$hear(env, run$boosters)
    if (env$met_early_stop) break
  }
  model$best_iter <- env$best_iter
  model$best_score <- env$best_score
}

finish_booster <- function(booster, reset_data, serializable) {
  if (as_flag(reset_data, "reset_data")) booster$free_training()
  if (as_flag(serializable, "serializable")) booster$save_raw()
  booster
}
