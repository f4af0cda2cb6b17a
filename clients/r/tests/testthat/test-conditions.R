test_that("failures are conditions that name their cause", {
  expect_error(train(list(num_leaves = 1)), "num_leaves", class = "quickwood_error_argument")
  expect_error(lgb.load(tempfile()), class = "quickwood_error_file")
  expect_error(lgb.load(model_str = "tree\nnonsense"), class = "quickwood_error_format")
  expect_error(predict(train(), quake_x[, 1:2]), class = "quickwood_error_argument")
  expect_error(predict(train(), quake_x, rawscore = TRUE), "rawscore")
  expect_error(fit(airquality[-1], airquality$Ozone), "row 5")
  expect_error(fit(as.matrix(iris), 1:150), "character")
  expect_error(fit(data.frame(z = 1i), 1), "'z'")
  expect_error(train(list(0.1)), "name")
  expect_error(train(data = quake_x), "lgb.Dataset")
})

test_that("a GPU is either listed or explained, and never replaced in silence", {
  devices <- quickwood_devices()
  for (device in c("gpu", "cuda")) {
    if (nrow(devices)) {
      expect_identical(trees(train(list(device = device))), trees(train(list(device = "cpu"))))
    } else {
      expect_output(print(devices), "[[:alpha:]]")
      expect_error(train(list(device = device)), class = "quickwood_error_device")
    }
  }
  expect_identical(trees(train(list(device = "auto"))), trees(train(list(device = "cpu"))))
})

test_that("an error frees the trainer at once, and everything in the end", {
  before <- n_held()
  data <- lgb.Dataset.construct(quake_data())
  expect_error(train(data = data, obj = function(...) stop("mine")), "mine")
  expect_lte(n_held(collect = FALSE), before + 2L) # the Dataset and the model
  expect_error(lgb.cv(list(), data, eval = function(...) stop("mine"), verbose = -1L), "mine")
  rm(data)
  expect_identical(n_held(), before)
})

test_that("a handler may jump out of the library", {
  before <- n_held()
  caught <- tryCatch(lgb.train(list(), quake_data()), quickwood_message = conditionMessage)
  expect_match(caught, "[Quickwood]", fixed = TRUE)
  reenter <- function(condition) train()
  expect_error(withCallingHandlers(lgb.train(list(), quake_data()), message = reenter), "handler")
  expect_identical(n_held(), before)
  expect_identical(train()$num_iter(), 10L)
})

test_that("an interrupt stops training and leaks nothing", {
  before <- n_held()
  n_rounds <- 0L
  press <- function(env) {
    n_rounds <<- env$iteration
    if (n_rounds == 3L) tools::pskill(Sys.getpid(), tools::SIGINT)
  }
  outcome <- tryCatch(train(nrounds = 1e5, callbacks = list(press)), interrupt = class)
  expect_identical(outcome[1], "interrupt")
  expect_lt(n_rounds, 1e5)
  expect_identical(n_held(), before)
})

