# The trials of lgb.train_many() and lgb.cv_many(), which the library trains together.
#
# A `search` has the whole `data`; its `folds`, each a named list of the training set and the
# validation sets; the flags `measures_training`, `keeps_models` and `serializable`; `plan`, which
# gives a trial's plan from its parameters; and `run_alone`, which trains a trial with R's loop.

# So many binnings of the data are held at once, where the trials need different ones.
most_binnings <- 4L

as_trial_params <- function(params_list) {
  if (is.data.frame(params_list)) {
    rows <- seq_len(nrow(params_list))
    return(lapply(rows, function(row) {
      params <- lapply(params_list, function(column) as.vector(column[[row]]))
      params[!vapply(params, function(value) is.atomic(value) && isTRUE(is.na(value)), NA)]
    }))
  }
  if (!is.list(params_list) || !all(vapply(params_list, is.list, NA))) {
    fail("params_list must be a list of lists of parameters, or a data frame with a row for each")
  }
  params_list
}

in_trial <- function(number, task) in_context(paste("Trial", number), task)

# R's functions are called in every round, a Cox model needs its trainer once the best round is
# known, and the library never stops by the training set.
needs_own_loop <- function(plan, search) {
  !is.null(plan$objective) || length(plan$metrics) > 0L ||
    (search$keeps_models && is_cox(plan$params)) ||
    (length(search$folds[[1L]]) == 1L && stopping_rule(plan$params)$stops_early)
}

# As qwr_run_trials() takes it. The handles outlive a later trial's binning.
prepare_trial <- function(number, asked, search) {
  binning <- search$data$suit(asked, NULL)$get_handle(asked)
  params <- merge_params(search$data$training_params(), asked)
  sets <- lapply(search$folds, function(sets) {
    others <- lapply(sets[-1L], function(set) set$handle_beside(sets[[1L]], params, NULL))
    c(list(sets[[1L]]$get_handle(asked)), others)
  })
  list(
    number = number, text = run_text(params, search$data), sets = unlist(sets, recursive = FALSE),
    params = params, binning = binning
  )
}

record_of <- function(results, means, deviations) {
  record <- if (length(results)) list(start_iter = 1L) else list()
  for (i in seq_along(results)) {
    series <- list(eval = as.list(means[i, ]), eval_err = as.list(deviations[i, ]))
    record[[results[[i]]$data_name]][results[[i]]$name] <- list(series)
  }
  record
}

# What lgb.train() or lgb.cv() would have given.
conclude_trial <- function(trial, outcome, search) {
  has_folds <- length(search$folds) > 1L
  boosters <- lapply(outcome$models, function(model) {
    booster <- Booster$new(trial$params, handle = model$handle)
    booster$device <- model$device
    booster$label_names <- search$data$label_names()
    finish_booster(booster, FALSE, search$serializable)
  })
  model <- if (has_folds) CVBooster$new() else boosters[[1L]]
  if (has_folds) model$boosters <- lapply(boosters, function(booster) list(booster = booster))

  names <- names(search$folds[[1L]])
  metrics <- outcome$metrics
  values <- lapply(metrics$value, matrix, ncol = ncol(outcome$n_rounds))
  metrics$value <- values$mean
  results <- builtin_results(metrics, if (search$measures_training) names else names[-1L])
  model$record_evals <- record_of(results, values$mean, if (has_folds) values$deviation)
  rule <- stopping_rule(trial$params)
  best <- judge_history(results, values$mean, rule, if (search$measures_training) names[1L])
  if (is.null(best)) return(model)
  sizes <- outcome$n_rounds[, best$iteration]
  model$best_iter <- best_iter_of(best$iteration, sizes)
  model$best_score <- best$value
  if (rule$stops_early) for (i in seq_along(boosters)) boosters[[i]]$best_iter <- sizes[i]
  model
}

train_together <- function(trials, search) {
  outcomes <- with_room(function() {
    .Call(C_run_trials, trials, length(search$folds), search$measures_training, search$keeps_models)
  })
  Map(conclude_trial, trials, outcomes, MoreArgs = list(search))
}

# `numbers` has the trials that ask for the same bins next to one another.
run_trials <- function(numbers, params_list, plans, search) {
  results <- vector("list", length(plans))
  waiting <- list()
  for (number in numbers) {
    if (needs_own_loop(plans[[number]], search)) {
      results[[number]] <- in_trial(number, search$run_alone(params_list[[number]]))
    } else {
      trial <- in_trial(number, prepare_trial(number, plans[[number]]$params, search))
      waiting <- c(waiting, list(trial))
    }
    n_binnings <- length(unique(lapply(waiting, `[[`, "binning")))
    if (n_binnings == most_binnings || (n_binnings > 0L && number == numbers[length(numbers)])) {
      results[result_member(waiting, "number")] <- train_together(waiting, search)
      waiting <- list()
    }
  }
  results
}

run_search <- function(params_list, search) {
  params_list <- as_trial_params(params_list)
  numbers <- seq_along(params_list)
  plans <- lapply(numbers, function(number) in_trial(number, search$plan(params_list[[number]])))
  bins <- vapply(plans, function(plan) params_text(dataset_params(plan$params)), "")
  run <- function() run_trials(order(match(bins, bins)), params_list, plans, search)
  results <- if (length(unique(bins)) > 1L) search$data$with_rows_kept(run()) else run()
  stats::setNames(results, names(params_list))
}
