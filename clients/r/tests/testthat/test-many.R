outcome <- function(model) {
  boosters <- if (inherits(model, "lgb.CVBooster")) lapply(model$boosters, `[[`, 1L) else c(model)
  parts <- lapply(boosters, function(booster) list(trees(booster, -1L), booster$best_iter))
  list(class(model), model$best_iter, model$best_score, model$record_evals, parts)
}

l2 <- function(preds, data) list(grad = preds - get_field(data, "label"), hess = preds * 0 + 1)
trials <- lapply(FUN = c, num_leaves = 4L, list(
  plain = list(),
  stopped = list(eta = 0.9, early_stopping = 2L, metric = c("l1", "l2"), max_bin = 15L),
  stalled = list(eta = 0.6, min_gain_to_split = 1, feature_fraction = 0.25),
  demanding = list(eta = 0.3, early_stopping = 2L, early_stopping_min_delta = 0.01),
  dart = list(boosting = "dart", drop_rate = 0.5, interaction_constraints = list("depth")),
  custom = list(objective = l2, metric = "l2", nrounds = 2L),
  unmeasured = list(metric = "None", nrounds = 2L)
))

test_that("each of many models is what lgb.train() gives", {
  run <- function(method, params) {
    data <- quake_data(first)
    method(params, data, 12L, list(rest = quake_data(-first), own = data), verbose = -1L)
  }
  found <- run(lgb.train_many, trials)
  expect_identical(lapply(found, outcome), lapply(trials, function(p) outcome(run(lgb.train, p))))
  expect_lt(found$stalled$num_iter(), 12L)
  expect_lt(found$demanding$num_iter(), 12L)
  again <- unserialize(serialize(found$stopped, NULL))
  expect_identical(predict(again, quake_x), predict(found$stopped, quake_x))
})

test_that("each of many cross-validations is what lgb.cv() gives", {
  run <- function(method, params, ...) {
    set.seed(1)
    method(params, quake_data(), 10L, 2L, verbose = -1L, eval_train_metric = TRUE, ...)
  }
  found <- lapply(run(lgb.cv_many, trials, keep_models = TRUE), outcome)
  expect_identical(found, lapply(trials, function(params) outcome(run(lgb.cv, params))))
  for (result in run(lgb.cv_many, trials[c("plain", "custom")])) expect_length(result$boosters, 0L)
})

test_that("a data frame has a trial in each row, which may need other bins", {
  grid <- expand.grid(max_bin = c(3, 4, 5, 6, NA), objective = c("l2", "huber"))
  data <- quake_data()
  found <- lgb.train_many(grid, data, 1L, verbose = -1L)
  for (row in seq_len(nrow(grid))) {
    params <- Filter(Negate(is.na), as.list(grid[row, ]))
    expect_identical(trees(found[[row]]), trees(train(params, nrounds = 1L)))
  }
  expect_false(data$has_raw_rows())
  expect_identical(lgb.train_many(list(), data), list())
})

test_that("an error names its trial, and leaves nothing behind", {
  before <- n_held()
  run <- function(...) lgb.train_many(list(list(), ...), quake_data(), 2L, verbose = -1L)
  expect_error(run(list(num_leaves = 1)), "^Trial 2: .*num_leaves", class = "quickwood_error")
  expect_error(run(list(), list(objective = "binary", num_class = 3)), "^Trial 3: ")
  expect_error(run(list(nrounds = 0)), "^Trial 2: nrounds")
  expect_error(run(list(early_stopping = 2)), "^Trial 2: Early stopping needs")
  expect_error(lgb.train_many(list(eta = 1), quake_data()), "list of lists")
  data <- lgb.Dataset.construct(quake_data())
  heard <- tryCatch(lgb.train_many(list(list()), data), quickwood_message = function(...) "jumped")
  expect_identical(heard, "jumped")
  rm(data)
  expect_identical(n_held(), before)
})

test_that("folds that train together give the results of folds that take turns", {
  run <- function(objective) {
    folds <- split(1:1000, 1:4)
    params <- list(objective = objective, metric = "l1", boost_from_average = FALSE)
    lgb.cv(params, quake_data(), 4L, folds = folds, verbose = -1L)$record_evals
  }
  expect_equal(run("l2"), run(l2), tolerance = 1e-4)
})
