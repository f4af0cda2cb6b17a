quake_where <- quakes[1:3]
quake_sizes <- as.matrix(quakes[c("mag", "stations")])
few <- list(num_leaves = 4L)

test_that("each column of the labels gives what a run on it alone does", {
  found <- predict(fit(quake_where, quakes[4:5], params = few), quakes)
  alone <- sapply(quakes[4:5], function(y) predict(fit(quake_where, y, params = few), quakes))
  expect_identical(found, alone)
  expect_identical(predict(fit(quake_where, quakes[4], params = few), quakes), alone[, "mag"])
  model <- fit(quake_where, unname(quake_sizes), params = few)
  expect_identical(predict(model, quakes[7, ], "class")[1, ], unname(alone[7, ]))
  expect_output(print(model), "regression (2 outputs)", fixed = TRUE)
})

test_that("an unknown target is left out, and a bad label's row is named", {
  gaps <- quake_sizes
  gaps[quakes$mag > 4.5, "mag"] <- NA
  found <- predict(fit(quake_where, gaps, params = few), quakes)
  expect_lte(max(found[, "mag"]), 4.5)
  expect_identical(found[, 2], predict(fit(quake_where, quakes$stations, params = few), quakes))
  gaps[9, 2] <- -1
  expect_error(fit(quake_where, gaps, objective = "poisson"), "row 9\\b")
  expect_error(fit(quake_where, t(quake_sizes)), class = "quickwood_error_argument")
  expect_error(fit(iris[1:3], iris[4:5]), "not 'setosa'")
  expect_error(fit(quake_where, quake_sizes, objective = "lambdarank"), "one column of labels")
})

test_that("logical columns are labels that do not exclude one another", {
  tags <- data.frame(strong = quakes$mag > 4.6, deep = quakes$depth > 300)
  model <- fit(quake_x, tags, params = few)
  alone <- sapply(tags, function(y) predict(fit(quake_x, y, params = few), quake_x))
  expect_identical(predict(model, quake_x), alone)
  expect_identical(predict(model, quake_x, "class"), (alone >= 0.5) + 0L)
  expect_setequal(rowSums(predict(model, quake_x, "class")), 0:2)
})

test_that("several columns survive slices and files, and reach custom objectives", {
  data <- lgb.Dataset(quake_where, label = quake_sizes, free_raw_data = FALSE)
  expected <- unname(quake_sizes[5:9, ])
  expect_equal(get_field(lgb.slice.Dataset(data, 5:9), "label"), expected, tolerance = 1e-6)
  file <- tempfile()
  lgb.Dataset.save(data, file)
  expect_equal(get_field(lgb.Dataset(file), "label")[5:9, ], expected, tolerance = 1e-6)
  l2 <- function(preds, data) list(grad = preds - get_field(data, "label"), hess = preds * 0 + 1)
  expect_equal(
    predict(train(few, data, obj = l2), quakes, "raw"),
    predict(train(c(few, boost_from_average = FALSE), data), quakes),
    tolerance = 1e-4
  )
})

test_that("with multi_output_tree a round's outputs share their leaves", {
  leaves <- function(strategy) {
    model <- fit(iris[-5], iris$Species, 20L, params = c(few, multi_strategy = strategy))
    expect_gt(mean(predict(model, iris, "class") == iris$Species), 0.9)
    predict(model, iris, "leaf", num_iteration = 1L)
  }
  expect_identical(ncol(unique(leaves("multi_output_tree"), MARGIN = 2L)), 1L)
  expect_gt(ncol(unique(leaves("one_output_per_tree"), MARGIN = 2L)), 1L)
})

test_that("a list of levels gives a column for each", {
  # Of a uniform variable, the expectile at 0.1 is 0.25.
  x <- matrix(rep(0:1, each = 500L))
  y <- 10 * x[, 1] + ppoints(500L)
  for (case in list(list("quantile", c(0.1, 0.5, 0.9)), list("expectile", c(0.25, 0.5, 0.75)))) {
    params <- list(objective = case[[1L]], alpha = c(0.1, 0.5, 0.9), learning_rate = 0.5)
    model <- fit(x, y, 60L, params = params)
    found <- predict(model, matrix(0:1))
    expect_identical(colnames(found), c("0.1", "0.5", "0.9"))
    expect_lt(max(abs(found - outer(c(0, 10), case[[2L]], `+`))), 0.01)
    expect_identical(predict(lgb.load(model_str = model$raw), matrix(0:1)), found)
  }
})

test_that("normal finds the noise that is there", {
  set.seed(1)
  x <- matrix(runif(4000L))
  y <- rnorm(4000L, 100 * x, 1 + 9 * (x > 0.5))
  model <- fit(x, y, 150L, params = few, objective = "normal")
  at <- matrix(c(0.25, 0.75))
  found <- predict(model, at)
  expect_equal(found[, "mean"], c(25, 75), tolerance = 0.05)
  expect_equal(found[, "sd"], c(1, 10), tolerance = 0.25)
  expect_equal(exp(predict(model, at, "raw")[, "log_sd"]), found[, "sd"])
  expect_identical(predict(lgb.load(model_str = model$raw), at), found)
})

for (job in output_jobs) {
  test_that(paste(job$name, "has validation, folds, trials, continuing and contributions"), {
    set <- function(rows = 1:1000) job_data(job, rows)
    fast <- c(job$params, learning_rate = 0.7)
    valids <- list(rest = set(-first))
    model <- train(fast, set(first), 200L, valids = valids, early_stopping_rounds = 2L)
    expect_identical(model$num_iter(), model$best_iter + 2L)
    trial <- lgb.train_many(list(fast), set(first), 200L, valids, NULL, -1L, 2L)[[1L]]
    expect_identical(predict(trial, job$x), predict(model, job$x))
    expect_identical(predict(unserialize(serialize(model, NULL)), job$x), predict(model, job$x))

    folds <- lgb.cv(job$params, set(), 3L, folds = list(701:1000, first), verbose = -1L)
    whole <- train(job$params, set(first), 3L, valids = valids)
    loss <- function(model) model$eval_valid()[[1L]]$value
    expect_equal(loss(folds$boosters[[1L]]$booster), loss(whole), tolerance = 0.05)
    expect_length(lgb.cv(job$params, set(), 1L, verbose = -1L)$boosters, 3L)

    raw <- predict(whole, job$x, "raw")
    further <- train(job$params, set(first), 1L, init_model = train(job$params, set(first), 2L))
    expect_equal(predict(further, job$x, "raw"), raw, tolerance = 1e-6)
    parts <- array(predict(whole, job$x, "contrib"), c(1000L, ncol(job$x) + 1L, NCOL(raw)))
    expect_equal(c(apply(parts, c(1L, 3L), sum)), c(unname(raw)))
  })
}

test_that("a target encoding orders the levels by their mean label", {
  set.seed(1)
  level <- sample(60L, 3000L, replace = TRUE)
  x <- data.frame(shop = sprintf("shop %d", level))
  effect <- sin(1:60)
  y <- effect[level] + rnorm(3000L, sd = 0.1)
  with <- function(...) fit(x, y, 40L, params = list(...))
  model <- with(category_encoders = c("target", "count"))
  expect_gt(cor(predict(model, data.frame(shop = sprintf("shop %d", 1:60))), effect), 0.98)
  expect_identical(trees(with(category_encoders = "auto")), trees(model))
  expect_false(identical(trees(with()), trees(model)))
  expect_error(with(category_encoders = "mean"), "category_encoders")
})

test_that("the classes are kept in the model's text", {
  flowers <- factor(iris$Species, rev(levels(iris$Species)), c("\u00e9 \"1\"", "2", "NA"))
  for (rows in list(1:150, 1:100)) {
    model <- fit(iris[rows, -5], droplevels(flowers[rows]))
    loaded <- lgb.load(model_str = model$raw)
    expect_identical(predict(loaded, iris, "class"), predict(model, iris, "class"))
    expect_identical(predict(loaded, iris), predict(model, iris))
  }
  further <- fit(iris[100:1, -5], as.character(flowers[100:1]), 1L, init_model = loaded)
  found <- unname(predict(further, iris[c(1, 51), ], "class"))
  expect_identical(found, droplevels(flowers[c(1, 51)]))
})

test_that("a file's labels may be words, which choose the objective", {
  for (rows in list(1:150, 1:100)) {
    file <- tempfile(fileext = ".csv")
    write.csv(iris[rows, 5:1], file, row.names = FALSE)
    expected <- predict(fit(iris[rows, 4:1], droplevels(iris$Species[rows])), iris, "class")
    data <- function() lgb.Dataset(file, list(header = TRUE))
    models <- list(
      fit(file, NULL, params = list(header = TRUE)), train(list(), data()),
      lgb.train_many(list(list()), data(), 10L, verbose = -1L)[[1L]]
    )
    for (model in models) {
      expect_identical(predict(model, iris, "class"), expected)
      expect_identical(model$params$objective, if (length(rows) > 100L) "multiclass" else "binary")
    }
  }
})
