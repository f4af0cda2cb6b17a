test_that("a run leaves nothing in a Dataset that changes the next", {
  expected <- trees(train())
  kept <- quake_data(free_raw_data = FALSE)
  runs <- list(
    list(max_bin = 7), list(linear_tree = TRUE), list(categorical_feature = "name:stations")
  )
  for (params in runs) {
    expect_identical(trees(train(params, kept)), trees(train(params)))
    expect_identical(trees(train(data = kept)), expected)
  }
  fit(kept, NULL, weights = quakes$depth, init_score = quakes$lat)
  expect_identical(trees(train(data = kept)), expected)

  freed <- quake_data()
  train(list(linear_tree = TRUE), freed)
  expect_identical(trees(train(data = freed)), expected)
  freed <- quake_data()
  train(list(max_bin = 7), freed)
  expect_error(train(data = freed), "max_bin.*free_raw_data")
})

test_that("a validation set follows new bins, and has its own when it is trained on", {
  kept <- quake_data(first, free_raw_data = FALSE)
  borrowing <- quake_data(-first)
  for (valid in list(borrowing, quake_data(-first, reference = kept))) {
    for (max_bin in c(255, 15)) {
      model <- train(list(max_bin = max_bin), kept, valids = list(a = valid))
      error <- mean((predict(model, quake_x[-first, ]) - quake_y[-first])^2)
      expect_equal(model$best_score, error, tolerance = 1e-6)
    }
  }
  expect_identical(trees(train(data = borrowing)), trees(train(data = quake_data(-first))))
})

test_that("a lower min_data_in_leaf finds the rare columns again", {
  x <- cbind(rare = rep(1:0, c(30, 970)), quake_x)
  data <- lgb.Dataset(x, label = x[, "rare"])
  expect_false("rare" %in% lgb.importance(train(list(min_data = 100), data))$Feature)
  expect_identical(lgb.importance(train(data = data))$Feature[1L], "rare")
  freed <- lgb.Dataset.construct(quake_data())
  expect_identical(trees(train(list(min_data = 5), freed)), trees(train(list(min_data = 5))))
})

test_that("a slice's fields land on the rows that were asked for", {
  rows <- c(900:501, 1:300)
  part <- lgb.slice.Dataset(lgb.Dataset(quake_x, label = numeric(1000)), rows)
  set_field(part, "label", quake_y[rows])
  expect_lt(
    mean((predict(train(data = part, nrounds = 40L), quake_x) - quake_y)^2), var(quake_y) / 3
  )
  queries <- quake_data(group = rep(20L, 50L))
  expect_identical(get_field(lgb.slice.Dataset(queries, c(21:25, 1:20)), "group"), c(5L, 20L))
  expect_error(lgb.slice.Dataset(queries, c(1, 21, 2)), "query 1")
})

test_that("folds keep queries whole under a custom objective", {
  sizes <- NULL
  l2 <- function(preds, data) {
    sizes <<- c(sizes, get_field(data, "group"))
    list(grad = preds - get_field(data, "label"), hess = preds * 0 + 1)
  }
  lgb.cv(list(), quake_data(group = rep(20L, 50L)), 1L, obj = l2, verbose = -1L)
  expect_identical(sizes, rep(20L, 100L))
})

test_that("base scores are let go if they can be found again, and otherwise kept", {
  base <- train(data = quake_data(first))
  coarse <- function(...) quake_data(params = list(max_bin = 7L), ...)
  expected <- trees(train(data = coarse(), init_model = base))
  kept <- coarse(free_raw_data = FALSE)
  for (data in list(kept, coarse())) {
    for (run in 1:2) expect_identical(trees(train(data = data, init_model = base)), expected)
  }
  from_bins_alone <- function() {
    trainer <- .Call(
      quickwood:::C_trainer_create, kept$get_handle(), "verbose=-1", base$get_handle()
    )
    .Call(quickwood:::C_trainer_update, trainer, NULL, NULL)
  }
  expect_error(from_bins_alone(), "bin")
})

test_that("initial scores come before a base model's, in files and slices too", {
  base <- train(data = quake_data(first))
  offsets <- quakes$lat / 100
  file <- tempfile()
  write.table(cbind(quake_y, quake_x), file, sep = ",", row.names = FALSE, col.names = FALSE)
  from_file <- train(data = lgb.Dataset(file, init_score = offsets), init_model = base)
  expect_identical(
    trees(from_file), trees(train(data = quake_data(init_score = offsets), init_model = base))
  )
  part <- set_field(lgb.slice.Dataset(quake_data(), first), "init_score", offsets[first])
  start <- train(data = part, nrounds = 1L, init_model = base)$rollback_one_iter()
  error <- mean((predict(base, quake_x[first, ]) + offsets[first] - quake_y[first])^2)
  expect_equal(start$eval_train()[[1L]]$value, error, tolerance = 1e-5)
})

test_that("a continued model keeps its objective and its classes", {
  start <- fit(iris[-5], iris$Species)
  later <- droplevels(iris[51:150, ])
  by_codes <- train(
    data = lgb.Dataset(iris[-5], label = as.integer(iris$Species) - 1L), init_model = start
  )
  for (model in list(fit(later[-5], later$Species, 2L, init_model = start), by_codes)) {
    expect_gt(mean(predict(model, iris, type = "class") == iris$Species), 0.9)
  }
  is_big <- as.double(quake_y > 5)
  binary <- fit(quake_x, is_big, objective = "binary")
  further <- fit(quake_x, is_big, init_model = binary)
  expect_equal(
    predict(further, quake_x), predict(fit(quake_x, is_big, 20L, objective = "binary"), quake_x)
  )
  expect_setequal(predict(further, quake_x, type = "class"), 0:1)
  expect_error(fit(quake_x, is_big, init_model = binary, objective = "regression"), "link")
})
