# Which round of a run is the best, and when to stop early.

# The results that say how good a round is. Early stopping makes do with the training data's.
watched_results <- function(results, train_name, rule) {
  watched <- which(!result_member(results, "data_name") %in% train_name)
  if (!length(watched) && rule$stops_early) watched <- seq_along(results)
  metrics <- result_member(results, "name")
  if (rule$first_only) watched[metrics[watched] == metrics[1L]] else watched
}

# What the parameters say about stopping. DART rescales old trees, so it cannot stop early.
stopping_rule <- function(params) {
  patience <- as.integer(param_value(params, "early_stopping_round"))
  is_dart <- param_value(params, "boosting") == "dart"
  stops_early <- patience > 0L && !is_dart
  list(
    patience = patience, is_dart = is_dart, stops_early = stops_early,
    min_delta = if (stops_early) as.double(param_value(params, "early_stopping_min_delta")) else 0,
    first_only = param_value(params, "first_metric_only") == "1"
  )
}

# Each result's best round so far, as qwr_watch_metrics() takes it. That is 0 while it has been NaN.
new_scoreboard <- function(results, watched, rule) {
  list(
    higher_better = as.logical(result_member(results, "higher_better")),
    can_stop = seq_along(results) %in% watched & rule$stops_early,
    min_delta = rule$min_delta, patience = rule$patience,
    value = rep(NA_real_, length(results)), iteration = integer(length(results)), is_stalled = FALSE
  )
}

# Any watched result can stop the run, but the best round is that of the first that has one.
deciding_result <- function(board, watched) utils::head(watched[board$iteration[watched] > 0L], 1L)

# A round that cannot split adds no trees, so a single model counts its own rounds, its `sizes`.
best_iter_of <- function(iteration, sizes) if (length(sizes) > 1L) iteration else sizes

# The judge's `sizes` are the rounds that each booster had at the best one.
new_judge <- function(params, record, train_name) {
  rule <- stopping_rule(params)
  if (rule$patience > 0L && rule$is_dart) {
    warning("Early stopping is not available in 'dart' mode.", call. = FALSE)
  }
  speaks <- rule$stops_early && is_verbose(params)
  board <- NULL
  at_best <- list() # for each result, the sizes and the line of results at its best round
  judge <- list2env(list(stops_early = rule$stops_early))
  judge$hear <- function(env, boosters) {
    results <- env$eval_list
    if (rule$stops_early && !length(results)) {
      fail("Early stopping needs a set in valids and a metric")
    }
    watched <- watched_results(results, train_name, rule)
    if (!length(watched) || !(rule$stops_early || record)) return()
    if (rule$is_dart || length(board$value) != length(results)) { # DART has only its last round
      board <<- new_scoreboard(results, watched, rule)
    }
    values <- as.double(result_member(results, "value"))
    board <<- .Call(C_watch_metrics, board, values, env$iteration, 1L)
    at_best[which(board$iteration == env$iteration)] <<- list(list(
      sizes = vapply(boosters, function(booster) booster$current_iter(), 0L),
      line = if (speaks) results_line(env)
    ))
    deciding <- deciding_result(board, watched)
    best <- if (length(deciding)) at_best[[deciding]]
    if (!is.null(best)) {
      judge$sizes <- best$sizes
      env$best_iter <- best_iter_of(board$iteration[deciding], best$sizes)
      env$best_score <- board$value[deciding]
    }
    if (board$is_stalled) env$met_early_stop <- TRUE
    if (speaks) announce(env, rule$patience, board$is_stalled, best$line)
  }
  judge
}

# The same verdict on a finished run, whose `values` have a column for each iteration: NULL, or the
# best `iteration` and its `value`.
judge_history <- function(results, values, rule, train_name) {
  watched <- watched_results(results, train_name, rule)
  first <- if (rule$is_dart) ncol(values) else 1L
  values <- values[, first:ncol(values), drop = FALSE]
  board <- new_scoreboard(results, watched, rule)
  board <- .Call(C_watch_metrics, board, values, first, ncol(values))
  deciding <- deciding_result(board, watched)
  if (length(deciding)) list(iteration = board$iteration[deciding], value = board$value[deciding])
}

announce <- function(env, patience, is_stalled, best_line) {
  if (env$iteration == env$begin_iteration) {
    writeLines(paste("Training stops after", patience, "rounds without improvement."))
  }
  if (length(best_line) && (is_stalled || env$iteration == env$end_iteration)) {
    writeLines(paste0(if (is_stalled) "Stopped early. ", "The best round is ", best_line))
  }
}
