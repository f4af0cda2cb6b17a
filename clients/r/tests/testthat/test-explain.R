test_that("interactions add up to the contributions, and only pairs that share a path have any", {
  model <- train(list(interaction_constraints = list(c("depth", "stations"))), nrounds = 30L)
  rows <- quakes[c(3, 50, 700), ]
  found <- predict(model, rows, "interaction")
  names <- c(colnames(quake_x), "(Intercept)")
  expect_identical(dimnames(found), list(rownames(rows), names, names))
  expect_equal(rowSums(found, dims = 2L), predict(model, rows, "contrib"), ignore_attr = TRUE)
  expect_true(all(found[, "depth", "stations"] != 0))
  expect_true(all(found[, "lat", "stations"] == 0))
  expect_identical(predict(model, rows[2, ], "interaction"), found[2, , , drop = FALSE])
  sparse <- Matrix::Matrix(as.matrix(rows[-4]), sparse = TRUE)
  expect_identical(predict(model, sparse, "interaction"), found)
})

test_that("each class has its own interactions", {
  model <- fit(iris[-5], iris$Species)
  found <- predict(model, iris, "interaction")
  expect_identical(dim(found), c(150L, 3L, 5L, 5L))
  expect_equal(rowSums(found, dims = 2L), predict(model, iris, "raw"))
  second <- unname(rowSums(found[, "versicolor", , ], dims = 2L))
  expect_equal(second, predict(model, iris, "contrib")[, 6:10])
})

test_that("against a background, contributions are Shapley's values of the swapped rows", {
  x <- data.frame(stations = quakes$stations, zone = factor(round(quakes$long / 4)))
  model <- fit(x, quake_y, 30L)
  background <- droplevels(x[101:140, 2:1])
  worth <- function(known) {
    background[known] <- x[3, known, drop = FALSE]
    mean(predict(model, background))
  }
  worths <- vapply(list(character(), "stations", "zone", names(x)), worth, 0)
  shares <- rbind(c(-1, 1, -1, 1) / 2, c(-1, -1, 1, 1) / 2, c(1, 0, 0, 0))
  expect_equal(c(predict(model, x[3, ], "contrib", background = background)), c(shares %*% worths))

  model <- train()
  against <- function(rows) predict(model, rows, "contrib", background = rows)
  sparse <- Matrix::Matrix(quake_x[1:9, ], sparse = TRUE)
  expect_equal(as.matrix(against(sparse)), against(quake_x[1:9, ]))
})

test_that("a background that cannot serve is refused by name", {
  model <- train()
  for (type in c("response", "interaction")) {
    expect_error(predict(model, quakes, type, background = quakes), "background is for")
  }
  for (rows in list(quakes[0, ], quakes[1:2], "rows.csv", 1:4)) {
    expect_error(predict(model, quakes, "contrib", background = rows), "background")
  }
})
