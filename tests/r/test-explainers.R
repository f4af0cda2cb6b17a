test_that("vip ranks and plots without LightGBM's package, as it would with it", {
  found <- elsewhere(function() {
    model <- lightgbm(quakes[-4], quakes$mag, nrounds = 10, verbose = -1)
    spec <- parsnip::boost_tree("regression", "quickwood", trees = 10)
    types <- c("gain", "cover", "frequency")
    found <- list(
      ours = lapply(types, function(type) vip::vi(model, type = type)),
      counts = vip::vi(model, type = "frequency", percentage = FALSE)$Importance,
      through_parsnip = vip::vi(parsnip::fit(spec, mag ~ ., quakes)),
      bars = ggplot2::layer_data(vip::vip(model))$y,
      permuted = vip::vi(model,
        method = "permute", train = quakes, target = "mag", metric = "rmse",
        pred_wrapper = function(object, newdata) predict(object, newdata)
      )$Variable,
      needs_lightgbm = isNamespaceLoaded("lightgbm")
    )
    theirs <- lightgbm::lgb.load(model_str = model$save_model_to_string())
    found$theirs <- lapply(types, function(type) vip::vi(theirs, type = type))
    found
  })
  expect_false(found$needs_lightgbm)
  expect_equal(found$ours, found$theirs, tolerance = 1e-6) # a file has six digits of a gain
  expect_identical(sum(found$counts), 300L)
  expect_equal(found$through_parsnip, found$ours[[1]])
  expect_equal(sort(found$bars), sort(found$ours[[1]]$Importance))
  expect_identical(found$permuted[1], "stations")
})

test_that("what shapviz does gives the contributions of the frame", {
  found <- elsewhere(function() {
    rows <- with(quakes, data.frame(
      stations, zone = factor(round(long / 4), 47:41), deep = ifelse(depth > 300, "yes", "no"),
      day = as.Date("2020-01-01") + depth, south = lat < -20
    ))
    models <- list(
      lightgbm(rows, quakes$mag, nrounds = 20, verbose = -1),
      lightgbm(rows, cut(quakes$mag, 3), nrounds = 20, verbose = -1)
    )
    loadNamespace("lightgbm")
    explain <- function(object, ...) UseMethod("explain")
    explain.lgb.Booster <- function(object, X) predict(object, newdata = X, type = "contrib")
    lapply(models, function(model) {
      list(
        matrix = explain(model, data.matrix(rows)), frame = predict(model, rows, type = "contrib"),
        raw = as.matrix(predict(model, rows, type = "raw"))
      )
    })
  })
  for (each in found) {
    expect_identical(each$matrix, each$frame)
    expect_true(any(each$matrix[, 2] != 0))
    by_class <- array(each$matrix, c(1000, 6, ncol(each$raw)))
    expect_equal(apply(by_class, c(1, 3), sum), unname(each$raw))
  }
})
