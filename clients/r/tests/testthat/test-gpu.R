skip_if(nrow(quickwood_devices()) == 0L, "there is no GPU")

small <- function(device, ...) list(device = device, num_leaves = 4L, max_bin = 15L, ...)

expect_same_on_both <- function(task) expect_identical(task("gpu"), task("cpu"))

test_that("folds that share a GPU give the CPU's results", {
  expect_same_on_both(function(device) {
    result <- lgb.cv(small(device), quake_data(), 3L, folds = split(1:1000, 1:2), verbose = -1L)
    booster <- result$boosters[[2L]]$booster
    expect_identical(startsWith(booster$device, "cpu"), device == "cpu")
    list(result$record_evals, trees(booster))
  })
})

test_that("trials that share a GPU give the CPU's results", {
  expect_same_on_both(function(device) {
    trials <- list(small(device), small(device, bagging_fraction = 0.5, bagging_freq = 1L))
    valids <- list(rest = quake_data(-first))
    lapply(lgb.train_many(trials, quake_data(first), 3L, valids, verbose = -1L), function(model) {
      expect_identical(startsWith(model$device, "cpu"), device == "cpu")
      list(model$record_evals, trees(model))
    })
  })
})

test_that("a GPU predicts what the CPU does", {
  model <- train(small("cpu"), nrounds = 3L)
  on <- function(device, type) predict(model, quake_x[1:40, ], type, params = list(device = device))
  for (type in c("response", "leaf")) expect_same_on_both(function(device) on(device, type))
  expect_equal(on("gpu", "contrib"), on("cpu", "contrib"), tolerance = 1e-12)
})

test_that("a GPU explains what the CPU does", {
  model <- train(small("cpu"), nrounds = 3L)
  on <- function(device, ...) predict(model, quake_x[1:40, ], ..., params = list(device = device))
  expect_equal(on("gpu", "interaction"), on("cpu", "interaction"), tolerance = 1e-12)
  against <- function(device) on(device, "contrib", background = quake_x[41:60, ])
  expect_equal(against("gpu"), against("cpu"), tolerance = 1e-12)
})

for (job in output_jobs) {
  test_that(paste(job$name, "gives the CPU's model on a GPU"), {
    expect_same_on_both(function(device) {
      model <- train(c(job$params, device = device), job_data(job, 1:300), 2L)
      expect_identical(startsWith(model$device, "cpu"), device == "cpu")
      list(trees(model), predict(model, job$x[1:40, ], params = list(device = device)))
    })
  })
}
