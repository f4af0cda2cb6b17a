sizes <- rep(c(4, 6, 8), 100)
exact <- list(learning_rate = 1, min_data_per_group = 1L, cat_smooth = 0, cat_l2 = 0)

# bit64 keeps 64-bit integers in the bytes of doubles.
as_int64 <- function(x) {
  halves <- rbind(ifelse(is.na(x), 0L, as.integer(x)), ifelse(is.na(x), NA_integer_, 0L))
  if (.Platform$endian == "big") halves <- halves[2:1, ]
  structure(readBin(writeBin(c(halves), raw()), "double", length(x)), class = "integer64")
}

column <- function(v) structure(list(v = v), class = "data.frame", row.names = c(NA, -length(v)))

fit_column <- function(v) fit(column(v), sizes, 1L, params = exact)

# Predicting, a validation set and continued training must all read `later` as 4, 6 and 8.
expect_matched <- function(trained, later) {
  model <- fit_column(trained)
  expect_equal(unname(predict(model, later)), sizes[1:3], tolerance = 1e-6)
  rows <- function() lgb.Dataset(later, label = sizes[1:3])
  watched <- train(
    exact, lgb.Dataset(column(trained), label = sizes), 1L, valids = list(a = rows())
  )
  expect_lt(watched$best_score, 1e-9)
  continued <- train(exact, rows(), 1L, init_model = model)
  expect_lt(continued$eval_train()[[1L]]$value, 1e-9)
  expect_equal(predict(continued, column(trained)), sizes, tolerance = 1e-6)
}

test_that("numbers are matched by value, whatever their type", {
  forms <- list(
    identity, as.integer, as.character, factor, ordered, as_int64, function(v) factor(v, c(8, 4, 6))
  )
  for (trained in forms) {
    for (later in forms) expect_matched(trained(sizes), column(later(sizes[1:3])))
  }
})

test_that("a matrix holds codes from 1, as data.matrix() gives them", {
  words <- c("small", "medium", "XL")[sizes / 2 - 1]
  for (trained in list(factor(sizes), factor(words), ordered(words, unique(words)), words)) {
    codes <- data.matrix(column(trained[1:3]))
    expect_matched(trained, codes)
    expect_matched(trained, unname(codes))
    for (form in c("CsparseMatrix", "RsparseMatrix")) {
      expect_matched(trained, methods::as(codes, form))
    }
  }
  expect_matched(words, lgb.convert_with_rules(column(words[1:3]))$data)
})

test_that("dates are matched as dates, times, text and the days of data.matrix()", {
  days <- as.Date("2024-03-01") + sizes
  forms <- list(
    identity, format, as.POSIXct, function(v) as.POSIXlt(as.POSIXct(v)), data.table::as.IDate
  )
  for (trained in forms[1:3]) {
    for (later in c(forms, factor, as.double)) {
      expect_matched(trained(days), column(later(days[1:3])))
    }
    expect_matched(trained(days), data.matrix(column(days[1:3])))
    expect_matched(trained(days), methods::as(data.matrix(column(days[1:3])), "CsparseMatrix"))
    expect_matched(trained(days), data.matrix(column(as.POSIXct(days[1:3]))))
  }
  expect_matched(factor(days), column(days[1:3]))
  expect_matched(as.double(days), column(days[1:3]))
  expect_matched(as.double(as.POSIXct(days)), column(days[1:3]))
  expect_error(predict(fit_column(sizes), column(as.POSIXct(days))), "Column 1 \\(v\\).*dates")
})

test_that("durations are matched whatever their units", {
  later <- as.difftime(sizes[1:3] * 60, units = "mins")
  expect_matched(as.difftime(sizes, units = "hours"), column(later))
  expect_error(
    predict(fit_column(later[rep(1:3, 100)]), data.matrix(column(later))), "\\(v\\).*units"
  )
})

test_that("a matrix holds the days of dates of any year, and never a duration", {
  for (first in c("1969-12-25", "1971-06-01", "9999-12-01")) {
    days <- as.Date(first) + sizes
    expect_matched(days, data.matrix(column(days[1:3])))
    expect_matched(days, data.matrix(column(as.POSIXct(days[1:3]))))
  }
  times <- as.POSIXct("1971-06-01 12:30", tz = "UTC") + sizes
  expect_matched(times, data.matrix(column(times[1:3])))
  early <- as.POSIXct("1970-01-01 12:30", tz = "UTC") + sizes
  long <- as.difftime(sizes * 100, units = "weeks")
  for (values in list(early, long)) {
    expect_matched(values, column(values[1:3]))
    expect_error(predict(fit_column(values), data.matrix(column(values))), "\\(v\\).*units")
  }
})

test_that("logicals match numbers, text and levels", {
  is_large <- sizes > 6
  forms <- list(identity, as.integer, as.character, factor)
  for (trained in forms) {
    model <- fit_column(trained(is_large))
    for (later in forms) {
      expect_equal(predict(model, column(later(c(FALSE, TRUE)))), c(5, 8), tolerance = 1e-6)
    }
  }
})

test_that("64-bit integers are numbers in labels too, and their NA is missing", {
  with_gaps <- replace(sizes, sizes == 6, NA)
  model <- fit(column(as_int64(with_gaps)), as_int64(sizes), 1L, params = exact)
  expect_equal(predict(model, column(with_gaps[1:3])), sizes[1:3], tolerance = 1e-6)
})

test_that("columns go by name in frames and matrices, and others are passed over", {
  model <- train()
  expected <- predict(model, quake_x)
  frame <- quakes[5:1]
  frame$notes <- as.list(1:1000)
  forms <- list(frame, data.table::as.data.table(frame), as.matrix(quakes[5:1]), unname(quake_x))
  for (x in c(forms, methods::as(quake_x[, 4:1], "CsparseMatrix"))) {
    expect_identical(predict(model, x), expected)
    watched <- train(valids = list(a = lgb.Dataset(x, label = quake_y)))
    expect_equal(watched$best_score, mean((expected - quake_y)^2), tolerance = 1e-6)
    further <- train(data = lgb.Dataset(x, label = quake_y), init_model = model)
    expect_equal(predict(further, quake_x), predict(train(nrounds = 20L), quake_x))
  }
  expect_error(predict(model, quakes[1:3]), "stations")
  expect_error(predict(model, transform(quakes, depth = "deep")), "depth")
  renamed <- train(data = lgb.Dataset(quakes[-4], label = quake_y, colnames = letters[1:4]))
  expect_identical(predict(renamed, frame), expected)
  expect_identical(predict(renamed, stats::setNames(quakes[-4], letters[1:4])[4:1]), expected)
})

test_that("a field that is not finite names its row, counted from 1", {
  gap <- replace(quake_y, 7L, NA)
  expect_error(fit(quake_x, gap), "row 7")
  expect_error(fit(quake_x, factor(gap > 5)), "row 7")
  expect_error(fit(quake_x, quake_y, weights = gap), "row 7")
  expect_error(fit(quake_x, quake_y, init_score = replace(gap, 7L, Inf)), "row 7")
  expect_error(fit(quake_x, quake_y, weights = replace(gap, 7L, -1)), "row 7")
  expect_error(fit(quake_x, (quake_y > 5) + 1, objective = "binary"), "row")
})
