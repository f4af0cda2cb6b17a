skip_if_not_installed("parsnip")

test_that("parsnip's arguments reach the model", {
  spec <- parsnip::boost_tree("regression", trees = 7, tree_depth = 2, learn_rate = 0.3, min_n = 9)
  fitted <- parsnip::fit(parsnip::set_engine(spec, "quickwood", lambda_l2 = 5), mag ~ ., quakes)
  params <- list(max_depth = 2, learning_rate = 0.3, min_data_in_leaf = 9, lambda_l2 = 5)
  expect_equal(predict(fitted, quakes)$.pred, predict(train(params, nrounds = 7L), quake_x))

  spec <- parsnip::boost_tree("regression", trees = 500, mtry = 2, sample_size = 0.5, stop_iter = 3)
  spec <- parsnip::set_engine(spec, "quickwood", validation = 0.2)
  model <- parsnip::fit(spec, mag ~ ., quakes)$fit
  expect_identical(model$num_iter(), model$best_iter + 3L)
  expect_equal(model$params[c("feature_fraction_bynode", "bagging_fraction", "bagging_freq")],
    list(0.5, 0.5, 1),
    ignore_attr = TRUE
  )
})

test_that("parsnip classifies, with two classes and with three", {
  spec <- parsnip::boost_tree("classification", "quickwood", trees = 30)
  for (flowers in list(iris, droplevels(iris[51:150, ]))) {
    fitted <- parsnip::fit(spec, Species ~ ., flowers)
    classes <- predict(fitted, flowers)$.pred_class
    expect_gt(mean(classes == flowers$Species), 0.9)
    chances <- predict(fitted, flowers, type = "prob")
    expect_named(chances, paste0(".pred_", levels(flowers$Species)))
    expect_identical(max.col(as.matrix(chances)), as.integer(classes))
  }
})

test_that("multi_predict() gives what each smaller model does", {
  # Some of these rounds cannot split, and one run stops early.
  for (stop_iter in list(NULL, 6L)) {
    fit_with <- function(trees) {
      spec <- parsnip::boost_tree("regression",
        trees = !!trees, learn_rate = 0.6, loss_reduction = 0.6, stop_iter = !!stop_iter
      )
      share <- if (is.null(stop_iter)) 0 else 0.2
      spec <- parsnip::set_engine(spec, "quickwood", feature_fraction = 0.25, validation = !!share)
      set.seed(1)
      parsnip::fit(spec, mag ~ ., quakes)
    }
    counts <- c(1L, 12L, 17L, 60L)
    found <- parsnip::multi_predict(fit_with(60L), quakes[1:9, ], trees = rev(counts))$.pred
    expect_identical(found[[1L]]$trees, counts)
    expected <- sapply(counts, function(trees) predict(fit_with(trees), quakes[1:9, ])$.pred)
    expect_identical(t(sapply(found, `[[`, ".pred")), expected)
  }
  expect_error(parsnip::multi_predict(fit_with(3L), quakes, trees = 4L), "1 to 3")
})

test_that("multi_predict() gives classes and probabilities, and refuses DART", {
  spec <- function(trees) parsnip::boost_tree("classification", "quickwood", trees = !!trees)
  long <- parsnip::fit(spec(6L), Species ~ ., iris)
  short <- parsnip::fit(spec(2L), Species ~ ., iris)
  for (type in c("class", "prob")) {
    found <- parsnip::multi_predict(long, iris, type, trees = c(2L, 6L))$.pred[[71L]]
    expect_identical(found[1L, -1L], predict(short, iris[71L, ], type))
  }
  dart <- parsnip::set_engine(spec(3L), "quickwood", boosting = "dart")
  dart <- parsnip::fit(dart, Species ~ ., iris)
  expect_error(parsnip::multi_predict(dart, iris, trees = 2L), "quickwood_dart")
})

test_that("an engine argument is neither taken for another nor overruled in silence", {
  fit_with <- function(...) {
    spec <- parsnip::set_engine(parsnip::boost_tree("regression", trees = 2), "quickwood", ...)
    parsnip::fit(spec, mag ~ ., quakes)$fit
  }
  params <- fit_with(feature_fraction = 0.5, subsample = 0.5)$params
  expect_identical(params[["feature_fraction"]], 0.5)
  expect_null(params[["feature_fraction_bynode"]])
  expect_identical(params$bagging_freq, 1L)
  expect_error(fit_with(n_estimators = 5), "num_iterations is given both")
})

test_that("the rows held out for validation have each class's share", {
  target <- list(label = rep(0:2, c(900L, 90L, 10L)), levels = letters[1:3])
  sets <- quickwood:::hold_out(lgb.Dataset(quake_x, label = target$label), 0.2, target)
  expect_equal(as.vector(table(sets$validation$construct()$get_field("label"))), c(180, 18, 2))
  expect_identical(nrow(sets$train), 800L)
})

test_that("parsnip predicts several outcomes, and the mean of normal", {
  spec <- parsnip::boost_tree("regression", "quickwood", trees = 10)
  found <- predict(parsnip::fit(spec, cbind(mag, stations) ~ ., quakes), quakes)
  expect_named(found, c(".pred_mag", ".pred_stations"))
  expect_identical(found$.pred_stations, predict(fit(quakes[1:3], quakes$stations), quakes))
  spec <- parsnip::set_engine(spec, "quickwood", objective = "normal", seed = 1)
  fitted <- parsnip::fit(spec, mag ~ ., quakes)
  expect_identical(predict(fitted, quakes)$.pred, predict(fitted$fit, quakes)[, "mean"])
})
