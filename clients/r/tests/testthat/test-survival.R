skip_if_not_installed("survival")
Surv <- survival::Surv
lung <- survival::lung
patients <- lung[c("age", "sex", "ph.ecog", "wt.loss")]
lived <- Surv(lung$time, lung$status)
few <- list(num_leaves = 4L)

# Breslow's estimate, by the survival package, for the rows' raw scores.
expect_baseline <- function(model, rows = seq_len(nrow(lung))) {
  score <- predict(model, patients[rows, ], "raw")
  reference <- survival::coxph(lived[rows] ~ score, ties = "breslow", init = 1, iter.max = 0L)
  times <- c(400, 100, 0)
  curves <- survival::survfit(reference, data.frame(score = score[1:3]), ctype = 1L)
  expected <- t(summary(curves, times = sort(times), extend = TRUE)$surv)[, 3:1]
  found <- predict(model, patients[rows[1:3], ], "survival", times = times)
  expect_equal(unname(found), unname(expected), tolerance = 1e-5)
  expect_identical(colnames(found), c("400", "100", "0"))
  steps <- lgb.baseline_hazard(model)
  expect_equal(exp(-steps$hazard[findInterval(400, steps$time)] * exp(score[1:3])), found[, 1L],
    ignore_attr = TRUE
  )
}

test_that("a Surv is written as each objective wants it", {
  expect_identical(lgb.survival_label(Surv(c(2, 3), c(1, 0)), "cox"), c(2, -3))
  bounds <- function(...) unname(lgb.survival_label(Surv(...), "survival_aft"))
  expect_identical(bounds(c(2, 3), c(1, 0)), cbind(c(2, 3), c(2, Inf)))
  expect_identical(bounds(c(2, 3), c(1, 0), type = "left"), cbind(c(2, 0), c(2, 3)))
  expect_identical(
    bounds(c(1, NA, 3, 4), c(1, 2, NA, 5), type = "interval2"),
    cbind(c(1, 0, 3, 4), c(1, 2, Inf, 5))
  )
})

test_that("a Surv that would be misread is refused", {
  expect_error(lgb.Dataset(patients, label = lived), "lgb.survival_label")
  expect_error(fit(patients, lived, objective = "regression"), "survival_cox or survival_aft")
  for (time in c(-3, 0, NA)) {
    expect_error(lgb.survival_label(Surv(c(2, time), c(1, 1)), "cox"), "Row 2")
  }
  expect_error(lgb.survival_label(Surv(c(2, 3), c(1, 0), type = "left"), "cox"), "Row 2 is not")
  expect_error(lgb.survival_label(Surv(1, 2, 1), "cox"), "counting")
})

test_that("a Cox model's curves are those of the survival package, however it was made or kept", {
  model <- fit(patients, lived, params = few)
  expect_baseline(model)
  expect_baseline(fit(patients, lived, 3L, params = few, init_model = model))

  label <- lgb.survival_label(lived, "survival_cox")
  set <- function(rows) lgb.Dataset(patients[rows, ], label = label[rows])
  params <- c(few, objective = "survival_cox", learning_rate = 0.3)
  valids <- list(rest = set(151:228))
  best <- train(params, set(1:150), 30L, valids = valids, reset_data = TRUE)
  expect_lt(best$best_iter, 30L)
  file <- tempfile()
  lgb.save(best, file)
  folds <- lgb.cv(params, set(1:228), 30L,
    folds = list(151:228, 1:150), early_stopping_rounds = 2L, verbose = -1L
  )
  models <- list(
    best, lgb.load(file), unserialize(serialize(best, NULL)), folds$boosters[[1L]]$booster,
    lgb.train_many(list(params), set(1:150), 30L, valids, verbose = -1L)[[1L]]
  )
  for (model in models) expect_baseline(model, 1:150)
})

test_that("the curves of survival_aft are those of its distribution", {
  params <- c(few, objective = "aft", aft_loss_distribution_scale = 0.7)
  model <- fit(patients, lived, params = params)
  expected <- plnorm(300, predict(model, patients, "raw"), 0.7, lower.tail = FALSE)
  expect_equal(predict(model, patients, "survival", times = 300)[, "300"], expected)
  early <- Surv(lung$time, lung$status, type = "left")
  expect_identical(fit(patients, early, 1L)$params$objective, "survival_aft")
})

test_that("curves need times and a survival model", {
  model <- fit(patients, lived, 1L)
  expect_error(predict(model, patients, "survival"), "times")
  expect_error(predict(model, patients, times = 1), "times")
  expect_error(predict(model, patients, "survival", times = "1"), "times")
  expect_error(predict(train(), quake_x, "survival", times = 1), "survival")
  expect_error(lgb.baseline_hazard(train()), "survival_cox")
})
