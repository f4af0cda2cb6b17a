watch <- function(params = list(), nrounds = 100L, ...) {
  train(params, quake_data(first), nrounds, valids = list(rest = quake_data(-first)), ...)
}

held_out_error <- function(model) mean((predict(model, quake_x[-first, ]) - quake_y[-first])^2)

# A metric that gives these values, one for each round.
scripted <- function(values, name = "scripted") {
  n_calls <- 0L
  function(preds, data) {
    n_calls <<- n_calls + 1L
    list(name = name, value = values[min(n_calls, length(values))], higher_better = TRUE)
  }
}

test_that("any metric stops the run, and the best round is that of the first", {
  params <- list(
    objective = "binary", learning_rate = 0.02, metric = c("binary_logloss", "binary_error")
  )
  rows <- function(rows) lgb.Dataset(quake_x[rows, ], label = quake_y[rows] > 5.2)
  model <- train(
    params, rows(first), 100L, valids = list(a = rows(-first)), early_stopping_rounds = 10L
  )
  expect_identical(c(model$best_iter, model$num_iter()), c(11L, 11L))
  expect_identical(model$best_score, lgb.get.eval.result(model, "a", "binary_logloss", 11L))
})

test_that("each fold predicts at the best round", {
  folds <- split(1:1000, 1:4)
  result <- lgb.cv(
    list(eta = 0.6), quake_data(), folds = folds, early_stopping_rounds = 3L, verbose = -1L
  )
  errors <- mapply(function(fold, rows) {
    expect_identical(fold$booster$best_iter, result$best_iter)
    expect_identical(fold$booster$num_iter(), result$best_iter + 3L)
    mean((predict(fold$booster, quake_x[rows, ]) - quake_y[rows])^2)
  }, result$boosters, folds)
  expect_equal(result$best_score, mean(errors), tolerance = 1e-6)
})

test_that("rounds that could not split are not counted", {
  pause <- structure(is_pre_iteration = TRUE, function(env) {
    env$model$reset_parameter(list(min_gain_to_split = if (env$iteration %in% 2:3) 1e9 else 0))
  })
  model <- watch(list(eta = 0.5), callbacks = list(pause), early_stopping_rounds = 5L)
  expect_identical(model$best_iter, which.min(lgb.get.eval.result(model, "rest", "l2")) - 2L)
  expect_equal(held_out_error(model), model$best_score, tolerance = 1e-6)
})

test_that("DART's model is that of its last round, under any spelling", {
  params <- list(boosting_type = "DART", drop_rate = 0.5, skip_drop = 0, eta = 0.8)
  expect_warning(stopped <- watch(params, 30L, early_stopping_rounds = 2L), "dart")
  for (model in list(stopped, watch(params, 30L))) {
    expect_identical(model$best_iter, 30L)
    expect_equal(held_out_error(model), model$best_score, tolerance = 1e-5)
  }
})

test_that("NaN is never the best score", {
  best <- function(values) {
    model <- watch(list(metric = "None"), 10L, eval = scripted(values), early_stopping_rounds = 2L)
    c(model$best_iter, model$best_score, model$num_iter())
  }
  expect_identical(best(c(NaN, NaN, NaN, 1, 2, NaN, 0)), c(5, 2, 7))
  expect_identical(best(NA), c(-1, NA, 10))
})

test_that("two metrics of one name are kept apart", {
  model <- watch(
    list(first_metric_only = TRUE), 5L, eval = scripted(1, "l2"), early_stopping_rounds = 2L
  )
  expect_identical(model$best_iter, 5L)
  expect_length(lgb.get.eval.result(model, "rest", "l2"), 5L)
  expect_identical(lgb.get.eval.result(model, "rest", "l2_1"), rep(1, 5L))
})

test_that("a validation set may be named training", {
  valids <- list(training = quake_data(-first))
  model <- train(
    list(eta = 0.5), quake_data(first), 100L, valids = valids, early_stopping_rounds = 3L
  )
  expect_identical(model$num_iter(), model$best_iter + 3L)
})

test_that("a continued run that never improves gives the model that it started from", {
  start <- watch(early_stopping_rounds = 5L)
  model <- watch(list(eta = 3), init_model = start, early_stopping_rounds = 5L)
  expect_identical(model$best_iter, start$best_iter)
  expect_equal(model$best_score, start$best_score)
  expect_identical(predict(model, quake_x), predict(start, quake_x))
})

test_that("the best round is forgotten when the trees change", {
  model <- watch(nrounds = 3L)$update()
  expect_identical(predict(model, quake_x), predict(watch(nrounds = 4L), quake_x))
})
