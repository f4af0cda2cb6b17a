# Writes what R users store, as the installed version stores it, for later versions to open:
#
#     Rscript tests/r/write_fixtures.R
#
# A file that is there is never written again.
library(quickwood)

path <- file.path("tests", "fixtures", packageVersion("quickwood"), "objects.rds")
if (file.exists(path)) stop(path, " has been written already")

rows <- with(airquality, data.frame(
  wind = Wind, month = factor(month.name[Month], month.name[5:9]),
  day = as.Date(sprintf("1973-%d-%d", Month, Day)), sky = ifelse(Solar.R > 200, "clear", "dull")
))
label <- airquality$Temp
warmth <- cut(label, 3L, c("cool", "mild", "hot"))
params <- list(
  device_type = "cpu", verbosity = -1L, num_leaves = 6L, min_data_in_leaf = 5L,
  min_data_per_group = 5L, cat_smooth = 1
)
regression <- c(params, objective = "regression")
dataset <- function() lgb.Dataset(rows, label = label, free_raw_data = FALSE)

models <- list(
  trained = lgb.train(regression, dataset(), 5L),
  classifier = lightgbm(rows, warmth, params = params, nrounds = 3L, verbose = -1L)
)
folds <- lgb.cv(regression, dataset(), 3L, nfold = 2L, verbose = -1L)
spec <- parsnip::boost_tree("regression", "quickwood", trees = 3L)
parsnip_fit <- parsnip::fit(spec, label ~ ., cbind(rows[1:2], label))

saveRDS(list(
  rows = rows, params = regression, models = models, folds = folds, parsnip_fit = parsnip_fit,
  datasets = list(unbuilt = dataset(), built = lgb.Dataset.construct(dataset())),
  expected = list(
    models = lapply(models, predict, rows),
    classes = predict(models$classifier, rows, type = "class"),
    folds = lapply(folds$boosters, function(fold) predict(fold$booster, rows)),
    parsnip_fit = predict(parsnip_fit, rows)$.pred
  )
), path, compress = "xz")
