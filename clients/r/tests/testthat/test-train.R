test_that("regression fits, and its metric is the error of its predictions", {
  model <- train(nrounds = 40L, valids = list(all = quake_data()))
  error <- mean((predict(model, quake_x, num_iteration = -1) - quake_y)^2)
  expect_lt(error, var(quake_y) / 4)
  expect_equal(lgb.get.eval.result(model, "all", "l2", 40), error, tolerance = 1e-6)
  expect_output(summary(model), "40 trees.*regression.*Features: 4")
})

test_that("the label chooses the objective", {
  model <- fit(iris[-5], iris$Species, 30L)
  expect_gt(mean(predict(model, iris, type = "class") == iris$Species), 0.95)
  expect_identical(colnames(predict(model, iris)), levels(iris$Species))
  is_big <- quake_y > 4.6
  by_logical <- fit(quake_x, is_big)
  by_text <- fit(quake_x, ifelse(is_big, "yes", "no"))
  expect_identical(predict(by_logical, quake_x), predict(by_text, quake_x))
  expect_identical(levels(predict(by_text, quake_x, type = "class")), c("no", "yes"))
  expect_error(fit(iris[-5], iris$Species, objective = "binary"), "3 levels")
})

test_that("aliases work, and params win over arguments", {
  expected <- trees(train(list(learning_rate = 1 / 3), nrounds = 3L))
  expect_identical(trees(train(list(eta = 1 / 3, n_estimators = 3), nrounds = 9L)), expected)
  expect_identical(train(list(max.depth = 1))$params$max_depth, 1)
  expect_identical(trees(train(list(max.depth = 1))), trees(train(list(max_depth = 1))))
  expect_warning(train(list(eta = 0.5, learning_rate = 0.2)), "eta is ignored")
})

test_that("early stopping finds the best round, which prediction then uses", {
  model <- train(list(learning_rate = 0.5), quake_data(first), 200L,
    valids = list(rest = quake_data(-first)), early_stopping_rounds = 4L
  )
  losses <- lgb.get.eval.result(model, "rest", "l2")
  expect_identical(model$best_iter, which.min(losses))
  expect_length(losses, model$best_iter + 4L)
  error <- mean((predict(model, quake_x[-first, ]) - quake_y[-first])^2)
  expect_equal(model$best_score, error, tolerance = 1e-6)
  expect_error(train(early_stopping_rounds = 2L), "valids")
})

test_that("first_metric_only and early_stopping_min_delta change when training stops", {
  flat <- function(preds, data) list(name = "flat", value = 1, higher_better = TRUE)
  n_rounds <- function(...) {
    valids <- list(a = quake_data())
    train(list(...), valids = valids, eval = flat, early_stopping_rounds = 2)$num_iter()
  }
  expect_identical(n_rounds(), 3L)
  expect_identical(n_rounds(first_metric_only = TRUE), 10L)
  expect_identical(n_rounds(first_metric_only = TRUE, early_stopping_min_delta = 5), 3L)
})

test_that("custom objectives and metrics agree with the built-in ones", {
  l2 <- function(preds, data) list(grad = preds - get_field(data, "label"), hess = preds * 0 + 1)
  l1 <- function(preds, data) {
    list(name = "mine", value = mean(abs(preds - get_field(data, "label"))), higher_better = FALSE)
  }
  model <- train(obj = l2, eval = list(l1, "l1"), valids = list(a = quake_data()))
  built_in <- train(list(boost_from_average = FALSE))
  expect_equal(predict(model, quake_x, type = "raw"), predict(built_in, quake_x), tolerance = 1e-3)
  recorded <- lapply(c("mine", "l1"), lgb.get.eval.result, booster = model, data_name = "a")
  expect_equal(recorded[[1]], recorded[[2]], tolerance = 1e-6)
  expect_error(predict(model, quake_x), "raw", class = "quickwood_error")
  is_positive <- predict(model, quake_x, type = "raw") > 0
  expect_equal(predict(model, quake_x, type = "class"), is_positive + 0L, ignore_attr = TRUE)
  expect_error(train(obj = function(...) list(grad = 1, hess = 1)), class = "quickwood_error")
})

test_that("training continues from a model or its file", {
  start <- train(nrounds = 4L)
  file <- tempfile()
  lgb.save(start, file)
  whole <- predict(train(), quake_x)
  built <- lgb.Dataset.construct(quake_data())
  expect_equal(predict(train(nrounds = 6L, init_model = start), quake_x), whole)
  expect_equal(predict(train(list(), built, 6L, init_model = file), quake_x), whole)
  expect_identical(start$num_iter(), 4L)
})

test_that("a model can be updated and rolled back, unless its data was let go", {
  model <- train(nrounds = 3L)
  model$update()$update()$rollback_one_iter()
  expect_identical(trees(unserialize(serialize(model, NULL))), trees(train(nrounds = 4L)))
  expect_error(train(reset_data = TRUE)$update(), "no training data")
})

test_that("callbacks see each round and may stop, and results are printed", {
  stop_at_3 <- function(env) env$met_early_stop <- env$iteration == 3L
  expect_identical(train(callbacks = list(stop_at_3))$num_iter(), 3L)
  printed <- capture.output(invisible(suppressMessages(
    lgb.train(list(), quake_data(), 6L, list(a = quake_data()), eval_freq = 3L)
  )))
  expect_identical(substr(printed, 1, 13), sprintf("[%d]:  a's l2:", c(1, 4, 6)))
})

test_that("interaction constraints take names, and numbers from 1, and the rest form a group", {
  for (sets in list(list(c("lat", "depth")), list(c(1, 3)))) {
    model <- train(list(interaction_constraints = sets))
    expect_identical(trees(model), trees(train(list(interaction_constraints = "[0,2],[1,3]"))))
  }
  model <- fit(iris[2:4], iris[[1]], params = list(interaction_constraints = list(1)))
  expect_setequal(lgb.importance(model)$Feature, c("Petal.Length", "Petal.Width"))
})

test_that("cross-validation reports its folds' mean and deviation", {
  folds <- split(1:1000, 1:4)
  result <- lgb.cv(list(), quake_data(), 5L, folds = folds, verbose = -1L, eval_train_metric = TRUE)
  errors <- mapply(function(fold, rows) {
    mean((predict(fold$booster, quake_x[rows, ]) - quake_y[rows])^2)
  }, result$boosters, folds)
  expect_equal(result$best_score, mean(errors), tolerance = 1e-6)
  deviation <- lgb.get.eval.result(result, "valid", "l2", 5, is_err = TRUE)
  expect_equal(deviation, sd(errors) * sqrt(3 / 4), tolerance = 1e-4)
  expect_lt(lgb.get.eval.result(result, "train", "l2", 5), mean(errors))
  further <- lgb.cv(list(), quake_data(), 2L, init_model = train(), verbose = -1L)
  expect_identical(further$best_iter, 12L)
})

test_that("folds are stratified, and keep queries whole", {
  flowers <- lgb.Dataset(iris[-5], label = as.integer(iris$Species) - 1L)
  for (rows in quickwood:::make_folds(flowers, 5L, TRUE)) {
    expect_equal(as.vector(table(iris$Species[rows])), c(10, 10, 10))
  }
  queries <- lgb.Dataset(quake_x, label = round(quake_y - 4), group = rep(20L, 50L))
  for (rows in quickwood:::make_folds(queries, 3L, TRUE)) {
    expect_true(all(table((rows - 1L) %/% 20L) == 20L))
  }
  params <- list(objective = "lambdarank", eval_at = 5L)
  expect_gt(lgb.cv(params, queries, 5L, verbose = -1L)$best_score, 0.7)
})

test_that("a model of other rows continues on a UTF-16 file, and on slices and folds", {
  base <- train(data = quake_data(first))
  text <- paste(apply(cbind(quake_y, quake_x), 1L, paste, collapse = ","), collapse = "\n")
  path <- tempfile()
  writeBin(c(as.raw(c(255L, 254L)), iconv(text, to = "UTF-16LE", toRaw = TRUE)[[1L]]), path)
  continued <- function(data) trees(train(list(max_bin = 15L), data, init_model = base))
  expect_identical(continued(lgb.Dataset(path)), continued(quake_data()))

  whole <- quake_data(params = list(max_bin = 15L), free_raw_data = FALSE)
  part <- lgb.slice.Dataset(whole, 101:400)$construct()
  start <- lgb.train(list(), part, 1L, verbose = -1L, init_model = base)$rollback_one_iter()
  error <- mean((predict(base, quake_x[101:400, ]) - quake_y[101:400])^2)
  expect_equal(start$eval_train()[[1L]]$value, error, tolerance = 1e-5)
  folds <- lgb.cv(list(max_bin = 15L), quake_data(), 2L, verbose = -1L, init_model = base)
  expect_identical(folds$boosters[[3L]]$booster$current_iter(), 12L)
})

test_that("lightgbm() passes eval on, and says when num_class is overruled", {
  model <- fit(quake_x, quake_y, valids = list(all = quake_data()), eval = "l1")
  expect_named(model$record_evals$all, "l1")
  expect_warning(fit(iris[-5], iris$Species, params = list(num_class = 5)), "3 levels")
})

test_that("monotone constraints that have names go by them", {
  with <- function(directions) trees(train(list(monotone_constraints = directions)))
  expect_identical(with(c(stations = -1, lat = 1)), with(c(1, 0, 0, -1)))
  expect_error(with(c(height = 1)), "'height', which is not a column")
  expect_error(with(list(lat = 1, lat = -1)), "twice")
})
