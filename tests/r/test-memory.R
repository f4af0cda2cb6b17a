test_that("a small case gives the same results under gctorture", {
  # Only the C routines can leave a value unprotected, so R collects at every allocation in them.
  # That takes a copy of the package's code in which .Call() switches it on.
  scenario <- function(is_tortured) {
    package <- asNamespace("quickwood")
    scope <- list2env(mget(ls(package), package), parent = package)
    called <- character()
    scope$param_table()
    scope$.Call <- function(routine, ...) {
      is_new <- sum(called == routine$name) < 2L
      called <<- c(called, routine$name)
      list(...)
      on.exit(gctorture(FALSE))
      gctorture(is_tortured && is_new)
      base::.Call(routine, ...)
    }
    for (name in ls(scope)) {
      if (is.function(scope[[name]])) environment(scope[[name]]) <- scope
      if (R6::is.R6Class(scope[[name]])) scope[[name]]$parent_env <- scope
    }
    results <- local(envir = new.env(parent = scope), {
      x <- data.frame(a = c(1:11, NA), b = factor(rep(c("p", "q"), 6)))
      data <- lgb.Dataset(x, label = 1:12, colnames = c("a", "b"))
      metric <- function(preds, data) list(name = "sum", value = sum(preds), higher_better = TRUE)
      params <- list(min_data_in_leaf = 1, min_data_in_bin = 1)
      model <- lgb.train(params, data, 2, list(a = data$slice(1:4)), eval = metric, verbose = -1)
      list(
        model$record_evals, model$predict(x), lgb.load(model_str = model$raw)$params,
        model$upper_bound(), data$slice(2:3)$get_field("label"),
        model$predict(Matrix::sparseMatrix(1, 2, x = 1), predcontrib = TRUE)@x,
        model$predict(x, predcontrib = TRUE, background = x),
        lgb.cv(params, data, 1, folds = list(1:6, 7:12), verbose = -1)$record_evals,
        lgb.train_many(list(params), data, 1, list(a = data), verbose = -1)[[1]]$record_evals,
        lightgbm(x, x$b, params = params, nrounds = 1, verbose = -1)$raw,
        lgb.baseline_hazard(lightgbm(x, 1:12, objective = "cox", nrounds = 1, verbose = -1)),
        tryCatch(lgb.load(model_str = "nonsense"), error = conditionMessage)
      )
    })
    list(results = results, n_routines = length(unique(called)))
  }
  tortured <- elsewhere(scenario, TRUE)
  expect_identical(tortured, elsewhere(scenario, FALSE))
  expect_gt(tortured$n_routines, 20L)
})

test_that("an interrupt ends one long call of the library, and leaves nothing behind", {
  session <- callr::r_session$new()
  withr::defer(session$close())
  session$run(function() {
    library(quickwood)
    model <<- lightgbm(quakes[-4], quakes$mag, nrounds = 1000, verbose = -1, reset_data = TRUE)
    rows <<- as.matrix(quakes[-4])[rep(1:1000, 3000), ]
    NULL
  })
  # Left alone, this would take many minutes.
  started <- withr::local_tempfile()
  session$call(args = list(started), function(started) {
    n_held <- function() {
      gc()
      .Call(quickwood:::C_n_held)
    }
    before <- n_held()
    on_cpu <- list(device = "cpu", num_threads = 1)
    file.create(started)
    outcome <- tryCatch(predict(model, rows, type = "contrib", params = on_cpu), interrupt = class)
    list(outcome = outcome[1], n_leaked = n_held() - before, later = predict(model, rows[1:2, ]))
  })
  while (!file.exists(started) && session$poll_process(100) == "timeout") next
  Sys.sleep(1)
  session$interrupt()
  expect_identical(session$poll_process(30000), "ready")
  result <- session$read()$result
  expect_identical(result[1:2], list(outcome = "interrupt", n_leaked = 0L))
  expect_length(result$later, 2L)
})

test_that("an error and an interrupt give the GPU's memory back without a collection", {
  probe <- withr::local_tempfile(fileext = ".so")
  driver <- file.path(Sys.getenv("EMULATOR"), "libcuda.so.1")
  expect_identical(system2("cc", c("-shared", "-fPIC", "used_bytes.c", driver, "-o", probe)), 0L)
  seen <- on_emulator(probe = probe, function(probe) {
    dyn.load(probe)
    used <- function() .C("used_bytes", 0)[[1]]
    params <- list(device = "gpu", num_leaves = 4, verbosity = -1)
    data <- lgb.Dataset(quakes[-4], params, label = quakes$mag)
    lgb.train(params, data, 1, reset_data = TRUE)
    seen <- list(before = used())
    end_by <- function(action) {
      callback <- function(env) {
        seen$during <<- used()
        action()
      }
      tryCatch(lgb.train(params, data, 1000, callbacks = list(callback)), condition = class)[1]
    }
    seen$endings <- end_by(function() stop("mine"))
    seen$after <- used()
    seen$endings[2] <- end_by(function() tools::pskill(Sys.getpid(), tools::SIGINT))
    seen$after[2] <- used()
    seen
  })
  expect_identical(seen$endings, c("simpleError", "interrupt"))
  expect_gt(seen$during, seen$before)
  expect_identical(seen$after, rep(seen$before, 2))
})
