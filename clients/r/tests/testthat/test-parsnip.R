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
