test_that("every form of the same rows gives the same trees and predictions", {
  expected <- train()
  file <- tempfile()
  write.table(cbind(quake_y, quake_x), file, sep = ",", row.names = FALSE, col.names = FALSE)
  forms <- lapply(paste0(c("C", "R", "T"), "sparseMatrix"), methods::as, object = quake_x)
  for (x in c(forms, list(quakes[-4], data.table::as.data.table(quakes[-4])))) {
    expect_identical(trees(fit(x, quake_y)), trees(expected))
    expect_identical(predict(expected, x), predict(expected, quake_x))
  }
  from_file <- train(data = lgb.Dataset(file), nrounds = 4L)
  from_file <- train(data = lgb.Dataset(file), nrounds = 6L, init_model = from_file)
  expect_equal(predict(from_file, file), predict(expected, quake_x))
  lgb.Dataset.save(quake_data(), file)
  expect_identical(trees(train(data = lgb.Dataset(file))), trees(expected))
  further <- train(data = lgb.Dataset(file), nrounds = 6L, init_model = train(nrounds = 4L))
  expect_equal(predict(further, quake_x), predict(expected, quake_x))
})

test_that("NA is missing in integer and logical columns too", {
  x <- data.frame(airquality[c("Ozone", "Solar.R")], is_hazy = airquality$Ozone > 30)
  doubles <- sapply(x, function(column) ifelse(is.na(column), NaN, as.double(column)))
  expected <- fit(doubles, airquality$Temp)
  expect_identical(trees(fit(x, airquality$Temp)), trees(expected))
  expect_identical(trees(fit(as.matrix(x), airquality$Temp)), trees(expected))
  expect_identical(predict(expected, x), predict(expected, doubles))
  is_missing <- is.na(x$is_hazy)
  expect_identical(predict(fit(x[3], is_missing, 30L), x, type = "class"), as.integer(is_missing))
})

test_that("levels and columns are matched by name, and an unseen level is missing", {
  params <- list(min_data_per_group = 1L, min_data_in_leaf = 5L)
  model <- fit(chickwts["feed"], chickwts$weight, params = params)
  expect_true("==" %in% lgb.model.dt.tree(model)$decision_type)
  expected <- predict(model, chickwts["feed"])
  expect_gt(cor(expected, chickwts$weight), 0.6)
  reordered <- transform(chickwts, feed = factor(feed, rev(levels(feed))))
  expect_identical(predict(model, reordered), expected)
  expect_identical(predict(model, transform(chickwts, feed = as.character(feed))), expected)
  unseen <- predict(model, data.frame(feed = c("cake", NA)))
  expect_identical(unseen, rep(predict(model, data.frame(feed = NA)), 2L))
  expect_error(predict(model, chickwts["weight"]), "feed")
  watched <- train(params, lgb.Dataset(chickwts["feed"], label = chickwts$weight),
    valids = list(a = lgb.Dataset(reordered, label = chickwts$weight))
  )
  expect_equal(watched$best_score, mean((expected - chickwts$weight)^2), tolerance = 1e-6)
})

test_that("categorical features go by name or by number from 1, and ordered factors are numbers", {
  x <- cbind(Time = ChickWeight$Time, Diet = as.integer(ChickWeight$Diet))
  for (chosen in list("Diet", 2L)) {
    nodes <- lgb.model.dt.tree(fit(x, ChickWeight$weight, categorical_feature = chosen))
    expect_identical(unique(nodes$split_feature[nodes$decision_type %in% "=="]), "Diet")
  }
  expect_error(fit(x, ChickWeight$weight, categorical_feature = 3L), "from 1 to 2")
  expect_setequal(lgb.model.dt.tree(fit(esoph[1:3], esoph$ncases))$decision_type, c("<=", NA))
})

test_that("fields, names and slices are kept", {
  data <- quake_data(weight = quakes$stations)
  colnames(data) <- c("a b", "\u00e9", "c,d", "e")
  part <- lgb.slice.Dataset(data, c(9, 2))
  expect_identical(dim(part), c(2L, 4L))
  expect_identical(get_field(part, "weight"), as.double(quakes$stations[c(9, 2)]))
  expect_setequal(lgb.importance(train(data = data))$Feature, colnames(data))
  expect_false(identical(trees(train(data = data)), trees(train())))
  set_field(data, "weight", NULL)
  expect_null(get_field(data, "weight"))
  expect_identical(trees(train(data = data)), trees(train()))
  expect_error(set_field(data, "label", 1:3), class = "quickwood_error_argument")
})

test_that("a Dataset is binned again only if it kept its rows", {
  kept <- lgb.Dataset.construct(quake_data(free_raw_data = FALSE))
  expect_identical(trees(train(list(max_bin = 7), kept)), trees(train(list(max_bin = 7))))
  expect_lte(kept$get_feature_num_bin("lat"), 7L)
  freed <- lgb.Dataset.construct(quake_data())
  expect_error(train(list(max_bin = 7), freed), "max_bin")
  expect_error(lgb.Dataset.set.categorical(freed, 1L), "free_raw_data")
  expect_identical(trees(train(data = freed)), trees(train()))
})

test_that("rules code new data as they coded the old", {
  rules <- lgb.convert_with_rules(data.frame(a = c("z", "b"), b = TRUE))$rules
  coded <- lgb.convert_with_rules(data.frame(a = c("z", "new", NA), b = c(NA, TRUE, FALSE)), rules)
  expect_identical(coded$data, data.frame(a = c(2L, 0L, 0L), b = c(-1L, 1L, 0L)))
})

test_that("a data table is converted in place, and a data frame is not", {
  frame <- data.frame(a = c("z", "b"))
  table <- data.table::as.data.table(frame)
  expect_identical(lgb.convert_with_rules(table)$data$a, lgb.convert_with_rules(frame)$data$a)
  expect_identical(table$a, 2:1)
  expect_identical(frame$a, c("z", "b"))
})
