# The rounds of lgb.train() and lgb.cv(), with their printing, record and early stopping.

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

as_base <- function(init_model) {
  if (is_string(init_model)) return(Booster$new(modelfile = init_model))
  if (!is.null(init_model)) as_booster(init_model, "init_model")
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

# The results that say how good a round is: the training data's only if there are no others.
held_out <- function(results, train_name) {
  others <- which(!result_member(results, "data_name") %in% train_name)
  if (length(others)) others else seq_along(results)
}

# Follows each result's best round so far.
new_scoreboard <- function(min_delta) {
  board <- new.env()
  board$add <- function(env) {
    values <- result_member(env$eval_list, "value")
    merits <- ifelse(result_member(env$eval_list, "higher_better"), values, -values)
    merits[is.na(merits)] <- -Inf
    is_better <- if (is.null(board$merit)) seq_along(merits) else merits > board$merit + min_delta
    board$merit[is_better] <- merits[is_better]
    board$value[is_better] <- values[is_better]
    board$round[is_better] <- env$iteration
    board$line[is_better] <- results_line(env)
  }
  board
}

early_stopping <- function(params, patience, train_name, is_verbose) {
  board <- new_scoreboard(as.double(param_value(params, "early_stopping_min_delta")))
  first_only <- param_value(params, "first_metric_only") == "1"
  say <- function(...) if (is_verbose) writeLines(paste0(...))
  function(env) {
    if (!length(env$eval_list)) fail("Early stopping needs a set in valids and a metric")
    if (env$iteration == env$begin_iteration) {
      say("Training stops after ", patience, " rounds without improvement.")
    }
    board$add(env)
    watched <- held_out(env$eval_list, train_name)
    metrics <- result_member(env$eval_list, "name")
    if (first_only) watched <- watched[metrics[watched] == metrics[1L]]
    stalled <- watched[env$iteration - board$round[watched] >= patience]
    decider <- c(stalled, watched)[1L]
    env$best_iter <- board$round[decider]
    env$best_score <- board$value[decider]
    if (length(stalled)) env$met_early_stop <- TRUE
    if (length(stalled) || env$iteration == env$end_iteration) {
      say(if (length(stalled)) "Stopped early. ", "The best round is ", board$line[decider])
    }
  }
}

# Without early stopping, the best round is that of the first metric on the first held-out set.
tracking_best <- function(train_name) {
  board <- new_scoreboard(0)
  function(env) {
    first <- which(!result_member(env$eval_list, "data_name") %in% train_name)[1L]
    if (is.na(first)) return()
    board$add(env)
    env$best_iter <- board$round[first]
    env$best_score <- board$value[first]
  }
}

own_callbacks <- function(params, record, eval_freq, train_name) {
  is_verbose <- as.integer(param_value(params, "verbosity")) > 0L
  patience <- as.integer(param_value(params, "early_stopping_round"))
  if (patience > 0L && param_value(params, "boosting") == "dart") {
    warning("Early stopping is not available in 'dart' mode.", call. = FALSE)
    patience <- 0L
  }
  c(
    if (as_count(eval_freq, "eval_freq") > 0L && is_verbose) printing(eval_freq),
    if (as_flag(record, "record")) recording,
    if (patience > 0L) early_stopping(params, patience, train_name, is_verbose),
    if (patience <= 0L && record) tracking_best(train_name)
  )
}

# `step` trains a round and sets the results in the environment that it is given.
run_rounds <- function(model, n_done, n_rounds, step, callbacks) {
  if (!all(vapply(callbacks, is.function, NA))) fail("callbacks must be a list of functions")
  is_before <- vapply(callbacks, function(f) isTRUE(attr(f, "is_pre_iteration")), NA)
  env <- list2env(list(
    model = model, begin_iteration = n_done + 1L, end_iteration = n_done + as.integer(n_rounds),
    best_iter = -1L, best_score = NA_real_, met_early_stop = FALSE
  ))
  for (iteration in seq(env$begin_iteration, env$end_iteration)) {
    env$iteration <- iteration
    env$eval_list <- env$eval_err_list <- list()
    for (callback in callbacks[is_before]) callback(env)
    step(env)
    for (callback in callbacks[!is_before]) callback(env)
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
