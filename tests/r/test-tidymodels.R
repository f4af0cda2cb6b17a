withr::local_package("parsnip")
set.seed(1)
folds <- rsample::vfold_cv(quakes, 2)
rmse <- yardstick::metric_set(yardstick::rmse)
tune <- hardhat::tune

engine <- function(mode, ..., name = "quickwood", with = list()) {
  do.call(set_engine, c(list(boost_tree(mode, ...), name, num_threads = 1), with))
}

# The mean error over the folds of models that lightgbm() trains.
error_by_hand <- function(params) {
  mean(vapply(folds$splits, function(split) {
    known <- rsample::analysis(split)
    held <- rsample::assessment(split)
    model <- lightgbm(known[-4], known$mag, params = params, verbose = -1, num_threads = 1)
    sqrt(mean((predict(model, held) - held$mag)^2))
  }, 0))
}

# Evaluates `task`, and counts the models that it trains.
with_fits_counted <- function(task) {
  n_fits <- 0L
  train <- lgb.train
  local_mocked_bindings(.package = "quickwood", lgb.train = function(...) {
    n_fits <<- n_fits + 1L
    train(...)
  })
  list(value = task, n_fits = n_fits)
}

test_that("tune_grid covers main and engine arguments, and trains once for all trees", {
  spec <- engine("regression",
    trees = tune(), learn_rate = tune(), with = list(num_leaves = tune(), max_bin = tune())
  )
  grid <- merge(
    data.frame(trees = c(2L, 5L, 9L)),
    data.frame(learn_rate = c(0.1, 0.3), num_leaves = c(3L, 7L), max_bin = c(15L, 31L))
  )
  run <- with_fits_counted(tune::tune_grid(spec, mag ~ ., folds, grid = grid, metrics = rmse))
  expect_identical(run$n_fits, 4L)
  found <- as.data.frame(tune::collect_metrics(run$value))
  expect_identical(nrow(found), 6L)
  for (i in 1:6) {
    params <- stats::setNames(as.list(found[i, names(grid)]), c("nrounds", "eta", names(grid)[3:4]))
    expect_equal(found$mean[i], error_by_hand(params))
  }
})

test_that("dials makes a grid for every argument that has a range, and the best can be fitted", {
  with <- list(
    num_leaves = tune(), lambda_l1 = tune(), lambda_l2 = tune(), feature_fraction = tune(),
    drop_rate = tune(), validation = 0.2
  )
  spec <- engine("classification",
    mtry = tune(), trees = tune(), min_n = tune(), tree_depth = tune(), learn_rate = tune(),
    loss_reduction = tune(), sample_size = tune(), stop_iter = tune(), with = with
  )
  flow <- workflows::workflow(Species ~ ., spec)
  ranges <- stats::update(extract_parameter_set_dials(flow), trees = dials::trees(c(2L, 20L)))
  ranges <- dials::finalize(ranges, iris[-5])
  grid <- dials::grid_random(ranges, size = 2)
  results <- tune::tune_grid(flow, rsample::vfold_cv(iris, 2), param_info = ranges, grid = grid)
  expect_identical(nrow(tune::collect_notes(results)), 0L)
  best <- tune::select_best(results, metric = "roc_auc")
  params <- extract_fit_engine(fit(tune::finalize_workflow(flow, best), iris))$params
  expect_identical(params[names(with)[1:5]], as.list(best[names(with)[1:5]]))
  expect_identical(params$bagging_fraction, best$sample_size)
})

test_that("DART's engine trains a model for each number of trees", {
  spec <- engine("regression", trees = tune(), name = "quickwood_dart", with = list(seed = 1))
  grid <- data.frame(trees = c(10L, 20L))
  run <- with_fits_counted(tune::tune_grid(spec, mag ~ ., folds, grid = grid, metrics = rmse))
  expect_identical(run$n_fits, 4L)
  expected <- error_by_hand(list(boosting = "dart", seed = 1, nrounds = 10))
  expect_equal(tune::collect_metrics(run$value)$mean[1], expected)
})

test_that("a workflow's case weights reach the model", {
  for (as_weights in list(importance_weights, frequency_weights)) {
    flow <- workflows::workflow(mag ~ ., engine("regression", trees = 5))
    weighted <- cbind(quakes, weight = as_weights(quakes$depth))
    fitted <- fit(workflows::add_case_weights(flow, weight), weighted)
    expected <- lightgbm(quakes[-4], quakes$mag, quakes$depth, nrounds = 5, verbose = -1)
    expect_identical(predict(fitted, quakes)$.pred, predict(expected, quakes))
  }
})

test_that("a recipe's sparse indicator columns give the model of dense ones", {
  rows <- transform(quakes, zone = factor(round(long)))
  predicted <- lapply(c("yes", "no"), function(sparse) {
    recipe <- recipes::recipe(mag ~ zone + stations, rows)
    recipe <- recipes::step_dummy(recipe, zone, sparse = sparse)
    predict(fit(workflows::workflow(recipe, engine("regression", trees = 5)), rows), rows)
  })
  expect_identical(predicted[[1]], predicted[[2]])
  x <- Matrix::Matrix(as.matrix(quakes[-4]), sparse = TRUE)
  fitted <- fit_xy(engine("regression", trees = 5), x, quakes$mag)
  seventh <- multi_predict(fitted, x, trees = 5)$.pred[[7]]
  expect_identical(seventh$.pred, predict(fitted, x)$.pred[7])
})
