# What released versions stored, through write_fixtures.R. An R6 object carries the methods of the
# version that made it, and those call into this version's namespace.
paths <- Sys.glob("../fixtures/*/objects.rds")

test_that("this version has left its file", {
  expect_true(as.character(packageVersion("quickwood")) %in% basename(dirname(paths)))
})

for (path in paths) {
  test_that(paste("the models of", path, "predict what they did"), {
    kept <- readRDS(path)
    expected <- kept$expected
    expect_identical(lapply(kept$models, predict, kept$rows), expected$models)
    expect_identical(predict(kept$models$classifier, kept$rows, type = "class"), expected$classes)
    pairs <- predict(kept$models$trained, kept$rows, type = "interaction")
    expect_equal(rowSums(pairs), expected$models$trained)
    by_fold <- lapply(kept$folds$boosters, function(fold) predict(fold$booster, kept$rows))
    expect_identical(by_fold, expected$folds)
    loadNamespace("parsnip")
    expect_identical(predict(kept$parsnip_fit, kept$rows)$.pred, expected$parsnip_fit)
  })

  test_that(paste("the Datasets of", path, "train, and its model can be continued"), {
    kept <- readRDS(path)
    for (dataset in kept$datasets) {
      model <- lgb.train(kept$params, dataset, 5L)
      expect_equal(predict(model, kept$rows), kept$expected$models$trained, tolerance = 1e-6)
    }
    longer <- lgb.train(kept$params, kept$datasets$unbuilt, 2L, init_model = kept$models$trained)
    whole <- lgb.train(kept$params, kept$datasets$unbuilt, 7L)
    expect_equal(predict(longer, kept$rows), predict(whole, kept$rows), tolerance = 1e-6)
  })
}
