flower_x <- as.matrix(iris[-5])

test_that("the types of prediction agree with each other", {
  model <- fit(flower_x, iris$Species)
  raw <- predict(model, flower_x, type = "raw")
  expect_equal(predict(model, flower_x), exp(raw) / rowSums(exp(raw)))
  shap <- predict(model, flower_x, type = "contrib")
  expect_equal(t(rowsum(t(shap), rep(1:3, each = 5))), raw, ignore_attr = TRUE)
  for (form in c("CsparseMatrix", "RsparseMatrix")) {
    sparse <- predict(model, methods::as(flower_x, form), type = "contrib")
    expect_s4_class(sparse, form)
    expect_equal(as.matrix(sparse), shap, ignore_attr = TRUE)
  }
  row <- methods::as(flower_x[1, ], "sparseVector")
  expect_equal(as.vector(predict(model, row, type = "contrib")), shap[1, ])
  leaves <- predict(model, flower_x, type = "leaf")[77, ]
  nodes <- as.data.frame(lgb.model.dt.tree(model))
  reached <- nodes[which(nodes$leaf_index == leaves[nodes$tree_index + 1]), ]
  sums <- rowsum(reached$leaf_value, reached$tree_index %% 3)[, 1]
  expect_equal(sums, raw[77, ], ignore_attr = TRUE)
  expect_length(predict(train(), quake_x[0, ]), 0L)
})

test_that("ranges of rounds add up, with and without preparation", {
  model <- train()
  whole <- predict(model, quake_x)
  lgb.configure_fast_predict(model, num_iteration = 4L)
  head <- predict(model, quake_x, num_iteration = 4L)
  expect_equal(head + predict(model, quake_x, start_iteration = 4L), whole)
  expect_identical(predict(lgb.load(model_str = model$save_model_to_string(4L)), quake_x), head)
  expect_length(trees(model, start_iteration = 8L), 3L)
})

test_that("models survive saveRDS", {
  file <- tempfile()
  model <- lgb.configure_fast_predict(fit(iris[-5], iris$Species))
  saveRDS(model, file)
  expect_identical(predict(readRDS(file), iris, "class"), predict(model, iris, "class"))
  saveRDS(lgb.drop_serialized(model), file)
  expect_error(predict(readRDS(file), iris), "lgb.make_serializable")
  saveRDS(lgb.make_serializable(model), file)
  expect_identical(trees(lgb.restore_handle(readRDS(file))), trees(model))
})

test_that("importance and explanations add up, and are drawn", {
  model <- train()
  importance <- lgb.importance(model)
  expect_identical(importance$Feature[1], "stations")
  expect_equal(colSums(importance[, -1]), c(Gain = 1, Cover = 1, Frequency = 1))
  nodes <- lgb.model.dt.tree(model)
  explained <- lgb.interpret(model, quake_x, 5L)[[1]]
  start <- sum(nodes$internal_value[nodes$depth == 0L])
  expect_equal(start + sum(explained$Contribution), predict(model, quake_x)[5], tolerance = 1e-5)

  file <- tempfile()
  grDevices::pdf(file, compress = FALSE, useKerning = FALSE)
  expect_identical(lgb.plot.importance(importance, 2L), importance[1:2, ])
  lgb.plot.interpretation(lgb.interprete(fit(flower_x, iris$Species), flower_x, 1L)[[1]], cols = 3L)
  grDevices::dev.off()
  drawn <- readBin(file, "raw", file.size(file))
  for (text in c("(stations)", "(Class 2)")) expect_length(grepRaw(text, drawn, fixed = TRUE), 1L)
})

test_that("a model without splits has empty tables", {
  model <- fit(quake_x, rep(1, 1000))
  expect_identical(nrow(lgb.model.dt.tree(model)), 1L)
  expect_identical(dim(lgb.importance(model)), c(0L, 4L))
  expect_identical(dim(lgb.interpret(model, quake_x, 1L)[[1]]), c(0L, 2L))
})

test_that("params choose the type and the rounds of a prediction", {
  model <- fit(flower_x, iris$Species)
  types <- c(raw_score = "raw", predict_contrib = "contrib", predict_leaf_index = "leaf")
  for (name in names(types)) {
    params <- stats::setNames(list(TRUE), name)
    expected <- predict(model, flower_x, types[[name]])
    expect_identical(predict(model, flower_x, params = params), expected)
    expect_identical(model$predict(flower_x, params = params), unname(expected))
  }
  expect_identical(
    predict(model, flower_x, params = list(raw_score = FALSE)), predict(model, flower_x)
  )
  expect_error(predict(model, flower_x, "class", params = list(raw_score = TRUE)), "raw_score")
  rounds <- list(start_iteration_predict = 1, num_iteration_predict = 2)
  expect_identical(
    predict(model, flower_x, params = rounds), predict(model, flower_x, "response", 1, 2)
  )
})

test_that("predictions start from init_score, which must fit the rows", {
  start <- matrix(seq(-1, 1, length.out = 450L), 150L)
  model <- fit(iris[-5], iris$Species, init_score = start)
  raw <- predict(model, iris, "raw") + start
  expect_equal(predict(model, iris, "raw", init_score = start), raw)
  expect_equal(predict(model, iris, init_score = start), exp(raw) / rowSums(exp(raw)))
  expect_error(predict(model, iris, init_score = t(start)), "150 rows and 3 columns")
  expect_error(predict(model, iris, "leaf", init_score = start), "init_score is for")
})

test_that("a loaded model's parameters train it again", {
  params <- list(interaction_constraints = list(1:2, 3:4), monotone_constraints = c(0, 0, 0, 1))
  for (model in list(train(params), train())) {
    loaded <- lgb.load(model_str = model$raw)
    expect_identical(trees(train(loaded$params)), trees(model))
  }
})
