use_both <- function(second, stored_path) {
  stored <- readRDS(stored_path)
  loadNamespace(second)
  x <- as.matrix(iris[2:4])
  params <- list(objective = "regression", num_threads = 1, verbosity = -1)
  our_data <- quickwood::lgb.Dataset(x, label = iris[[1]])
  their_data <- lightgbm::lgb.Dataset(x, label = iris[[1]])
  ours <- quickwood::lgb.train(params, our_data, 5)
  theirs <- lightgbm::lgb.train(params, their_data, 5)
  colnames(our_data) <- colnames(their_data) <- colnames(x)
  further <- quickwood::lgb.train(
    params, quickwood::lgb.Dataset(x, label = iris[[1]]), 2, init_model = theirs
  )
  list(
    class = class(ours), ours = predict(ours, iris), theirs = predict(newdata = x, object = theirs),
    stored = predict(stored$models$trained, stored$rows), expected = stored$expected$models$trained,
    printed = vapply(list(ours, theirs), function(model) capture.output(summary(model))[1], ""),
    dims = rbind(dim(our_data), dim(their_data)), n_rounds = further$current_iter(),
    importance = list(lightgbm::lgb.importance(ours)$Gain, quickwood::lgb.importance(ours)$Gain),
    crossed = list(quickwood::lgb.importance(theirs)$Gain, lightgbm::lgb.importance(theirs)$Gain),
    refusal = tryCatch(quickwood::lgb.train(params, their_data), error = conditionMessage)
  )
}

for (order in list(c("quickwood", "lightgbm"), c("lightgbm", "quickwood"))) {
  test_that(paste("both packages work with", order[1], "loaded first"), {
    stored <- normalizePath("../fixtures/0.1.0/objects.rds")
    found <- elsewhere(use_both, order[2], stored, package = order[1])
    expect_identical(found$class, c("quickwood.Booster", "lgb.Booster", "R6"))
    expect_equal(found$ours, found$theirs, tolerance = 1e-3)
    expect_identical(found$stored, found$expected)
    expect_identical(substr(found$printed, 1, 8), c("Quickwoo", "LightGBM"))
    expect_identical(found$dims, rbind(c(150L, 3L), c(150L, 3L)))
    expect_identical(found$n_rounds, 7L)
    expect_equal(found$importance[[1]], found$importance[[2]])
    expect_equal(found$crossed[[1]], found$crossed[[2]])
    expect_match(found$refusal, "quickwood::lgb.Dataset")
  })
}
