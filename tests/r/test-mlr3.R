withr::local_package("mlr3")
withr::local_package("checkmate")
withr::local_package("data.table")
lgr::get_logger("mlr3")$set_threshold("warn")
for (file in dir(system.file("testthat", package = "mlr3"), "^helper", full.names = TRUE)) {
  source(file, local = TRUE)
}

# The checks train in another process too. One serves them all.
mirai::daemons(1, .compute = "mlr3_encapsulation")
withr::defer(mirai::daemons(0, .compute = "mlr3_encapsulation"))

# The checks' tasks have 30 rows.
small <- function(key) {
  lrn(key, num_iterations = 15, learning_rate = 0.5, min_data_in_leaf = 2, min_data_in_bin = 1)
}

for (key in c("classif.quickwood", "regr.quickwood")) {
  test_that(paste(key, "passes mlr3's checks of a learner"), {
    set.seed(1)
    learner <- small(key)
    expect_learner(learner, tsk(if (key == "regr.quickwood") "mtcars" else "iris"))
    result <- run_autotest(learner)
    expect_true(result, info = result$error)
  })
}

quake_task <- as_task_regr(quakes, "mag")
quake_rows <- quake_task$data(cols = quake_task$feature_names)

test_that("hyperparameters, weights and offsets reach the model", {
  task <- quake_task$clone()$cbind(data.frame(weight = quakes$depth, start = quakes$lat / 50))
  task$set_col_roles("weight", "weights_learner")$set_col_roles("start", "offset")
  params <- list(num_iterations = 5L, num_leaves = 4L, objective = "huber")
  learner <- do.call(lrn, c("regr.quickwood", params))$train(task)
  model <- lightgbm(
    quake_rows, quakes$mag, quakes$depth, params, init_score = quakes$lat / 50, verbose = -1
  )
  expect_equal(learner$predict(task)$response, predict(model, quake_rows) + quakes$lat / 50)
  expect_error(lrn("regr.quickwood", num_leaves = 1), "num_leaves")
})

test_that("the probability and the offset are those of the positive class, whichever that is", {
  rows <- transform(quakes[-4], size = factor(quakes$mag > 4.6, labels = c("small", "large")))
  model <- lightgbm(quake_rows, rows$size, nrounds = 5, verbose = -1)
  for (positive in levels(rows$size)) {
    task <- as_task_classif(rows, "size", positive = positive)
    learner <- lrn("classif.quickwood", num_iterations = 5, predict_type = "prob")$train(task)
    expect_equal(learner$predict(task)$prob[, "large"], predict(model, rows), tolerance = 1e-5)
    task$cbind(data.frame(start = rep(20, 1000)))$set_col_roles("start", "offset")
    expect_true(all(learner$predict(task)$response == positive))
  }
})

test_that("early stopping tunes the rounds, and without it all rounds are used", {
  task <- quake_task$clone()
  task$internal_valid_task <- 701:1000
  new <- function(...) lrn("regr.quickwood", learning_rate = 0.5, ...)$train(task)
  error <- function(learner) unname(learner$predict(quake_task, 701:1000)$score(msr("regr.mse")))
  stopped <- new(validate = "predefined", early_stopping_rounds = 3)
  best <- stopped$internal_tuned_values$num_iterations
  expect_identical(stopped$model$num_iter(), best + 3L)
  expect_equal(stopped$internal_valid_scores$l2, error(stopped), tolerance = 1e-6)
  expect_identical(error(new(num_iterations = best)), error(stopped))
  whole <- new(validate = "predefined", num_iterations = 30)
  expect_identical(error(whole), error(new(num_iterations = 30)))
  expect_equal(whole$internal_valid_scores$l2, error(whole), tolerance = 1e-6)
  expect_length(whole$internal_tuned_values, 0L)
  expect_error(new(early_stopping_rounds = 3), "validate")
})

test_that("a hotstart trains only the missing rounds, to the same model", {
  asked <- NULL
  train <- lgb.train
  local_mocked_bindings(.package = "quickwood", lgb.train = function(params, ...) {
    asked <<- c(asked, params$num_iterations)
    train(params, ...)
  })
  new <- function(n) lrn("regr.quickwood", num_iterations = n, bagging_fraction = 0.5, seed = 3)
  longer <- new(7)
  longer$hotstart_stack <- HotstartStack$new(new(4)$train(quake_task))
  longer$train(quake_task)
  expect_identical(asked, c(4L, 3L))
  expect_equal(longer$predict(quake_task), new(7)$train(quake_task)$predict(quake_task))
})

test_that("the learners are there with mlr3 loaded first", {
  keys <- function() {
    loadNamespace("quickwood")
    grep("quickwood", mlr_learners$keys(), value = TRUE)
  }
  expect_identical(elsewhere(keys, package = "mlr3"), c("classif.quickwood", "regr.quickwood"))
})

test_that("standard errors are those of normal, and quantiles those of quantile", {
  direct <- function(...) {
    model <- lightgbm(quake_rows, quakes$mag, NULL, list(..., seed = 1, nrounds = 5), verbose = -1)
    unname(predict(model, quake_rows))
  }
  new <- function(type, ...) {
    lrn("regr.quickwood", num_iterations = 5, seed = 1, predict_type = type, ...)
  }
  found <- new("se")$train(quake_task)$predict(quake_task)
  expect_identical(cbind(found$response, found$se), direct(objective = "normal"))
  learner <- new("quantiles", quantiles = c(0.1, 0.5), quantile_response = 0.5)$train(quake_task)
  expected <- direct(objective = "quantile", alpha = c(0.1, 0.5))
  expect_identical(c(learner$predict(quake_task)$quantiles), c(expected))
  shifted <- as_task_regr(transform(quakes, start = lat, mag = mag + lat), "mag")
  shifted$set_col_roles("start", "offset")
  moved <- new("se")$train(shifted)$predict(shifted)
  expect_equal(cbind(moved$response - quakes$lat, moved$se), direct(objective = "normal"))
  moved <- learner$clone()$train(shifted)$predict(shifted)
  expect_equal(c(moved$quantiles) - quakes$lat, c(expected))
  learner$predict_type <- "response"
  expect_identical(learner$predict(quake_task)$response, expected[, 2])
  learner$predict_type <- "se"
  expect_error(learner$predict(quake_task), "Train again")
  expect_error(new("se", objective = "huber")$train(quake_task), "needs objective = normal")
})
