# Which round of a run is the best, and when to stop early.

# Follows each result's best round so far. NaN is never the best, so its `value` is NA until then.
new_scoreboard <- function(min_delta) {
  board <- new.env()
  board$add <- function(env, sizes) {
    values <- as.double(result_member(env$eval_list, "value"))
    merits <- ifelse(result_member(env$eval_list, "higher_better"), values, -values)
    if (length(board$merit) != length(merits)) {
      board$merit <- board$value <- rep(NA_real_, length(merits))
      board$iteration <- rep(env$iteration, length(merits))
      board$sizes <- board$line <- vector("list", length(merits))
    }
    better <- which(!is.na(merits) & (is.na(board$merit) | merits > board$merit + min_delta))
    if (!length(better)) return()
    board$merit[better] <- merits[better]
    board$value[better] <- values[better]
    board$iteration[better] <- env$iteration
    board$sizes[better] <- list(sizes)
    board$line[better] <- results_line(env)
  }
  board
}

# The results that say how good a round is. Early stopping makes do with the training data's.
watched_results <- function(results, train_name, stops_early, first_only) {
  watched <- which(!result_member(results, "data_name") %in% train_name)
  if (!length(watched) && stops_early) watched <- seq_along(results)
  metrics <- result_member(results, "name")
  if (first_only) watched[metrics[watched] == metrics[1L]] else watched
}

# Any watched result can stop the run, but the best round is that of the first. A round that cannot
# split adds no trees, so the judge's `sizes` are the rounds that each booster had at the best one.
new_judge <- function(params, record, train_name) {
  patience <- as.integer(param_value(params, "early_stopping_round"))
  is_dart <- param_value(params, "boosting") == "dart"
  if (patience > 0L && is_dart) {
    warning("Early stopping is not available in 'dart' mode.", call. = FALSE)
  }
  stops_early <- patience > 0L && !is_dart
  min_delta <- if (stops_early) as.double(param_value(params, "early_stopping_min_delta")) else 0
  first_only <- param_value(params, "first_metric_only") == "1"
  board <- new_scoreboard(min_delta)
  speaks <- stops_early && is_verbose(params)
  judge <- list2env(list(stops_early = stops_early))
  judge$hear <- function(env, boosters) {
    if (stops_early && !length(env$eval_list)) {
      fail("Early stopping needs a set in valids and a metric")
    }
    watched <- watched_results(env$eval_list, train_name, stops_early, first_only)
    if (!length(watched) || !(stops_early || record)) return()
    if (is_dart) board$merit <- NULL # it rescales old trees, so only the last round's model exists
    board$add(env, vapply(boosters, function(booster) booster$current_iter(), 0L))
    scored <- watched[!is.na(board$value[watched])]
    if (length(scored)) {
      judge$sizes <- board$sizes[[scored[1L]]]
      env$best_iter <- if (length(boosters) > 1L) board$iteration[scored[1L]] else judge$sizes
      env$best_score <- board$value[scored[1L]]
    }
    is_stalled <- stops_early && any(env$iteration - board$iteration[scored] >= patience)
    if (is_stalled) env$met_early_stop <- TRUE
    if (speaks) announce(env, patience, is_stalled, unlist(board$line[utils::head(scored, 1L)]))
  }
  judge
}

announce <- function(env, patience, is_stalled, best_line) {
  if (env$iteration == env$begin_iteration) {
    writeLines(paste("Training stops after", patience, "rounds without improvement."))
  }
  if (length(best_line) && (is_stalled || env$iteration == env$end_iteration)) {
    writeLines(paste0(if (is_stalled) "Stopped early. ", "The best round is ", best_line))
  }
}
