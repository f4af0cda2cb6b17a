test_that("every export of LightGBM is here, with the same arguments", {
  signatures <- function(package) {
    names <- c(getNamespaceExports(package), "predict.lgb.Booster")
    lapply(Filter(is.function, mget(names, asNamespace(package))), function(f) as.list(formals(f)))
  }
  theirs <- elsewhere(signatures, "lightgbm", package = "lightgbm")
  theirs$lightgbm["eval"] <- list(NULL) # after the dots, where it is not taken for eval_freq
  theirs$predict.lgb.Booster[c("init_score", "background", "times")] <- list(NULL)
  expect_identical(signatures("quickwood")[names(theirs)], theirs)
})

train_and_save <- function(file) {
  x <- as.matrix(iris[-5])
  params <- list(objective = "multiclass", num_class = 3, verbosity = -1, num_threads = 1)
  lgb.save(lgb.train(params, lgb.Dataset(x, label = as.integer(iris$Species) - 1), 6), file)
  NULL
}

inspect <- function(file) {
  x <- as.matrix(iris[-5])
  model <- lgb.load(file)
  explained <- as.data.frame(lgb.interprete(model, x, 60)[[1]])
  list(
    lapply(c("response", "raw", "leaf", "contrib"), function(type) predict(model, x, type = type)),
    predict(model, x, type = "raw", start_iteration = 2, num_iteration = 3),
    as.data.frame(lgb.model.dt.tree(model)),
    as.data.frame(lgb.model.dt.tree(model, 2, start_iteration = 3)),
    as.data.frame(lgb.importance(model)),
    as.list(explained[order(explained$Feature), ])
  )
}

test_that("either library's model means the same to both", {
  for (trainer in c("quickwood", "lightgbm")) {
    file <- withr::local_tempfile()
    elsewhere(train_and_save, file, package = trainer)
    expect_equal(inspect(file), elsewhere(inspect, file, package = "lightgbm"), tolerance = 1e-9)
  }
})

test_that("a script gives like results with only its library() line changed", {
  script <- function() {
    x <- as.matrix(quakes[-4])
    rows <- 1:700
    params <- list(objective = "l2", metric = c("l2", "l1"), num_leaves = 4, num_threads = 1)
    new_train <- function() lgb.Dataset(x[rows, ], label = quakes$mag[rows], free_raw_data = FALSE)
    run <- function(nrounds, ...) {
      train <- new_train()
      valid <- lgb.Dataset(x[-rows, ], label = quakes$mag[-rows], free_raw_data = FALSE)
      lgb.train(params, train, nrounds, list(train = train, valid = valid), verbose = -1, ...)
    }
    model <- run(10)
    further <- run(5, init_model = model)
    folds <- lgb.cv(params, new_train(), 5, folds = list(1:300, 301:700), verbose = -1)
    list(
      model$best_iter, model$best_score, model$record_evals, predict(model, x),
      further$current_iter(), further$record_evals, folds$best_iter, folds$record_evals
    )
  }
  expect_equal(script(), elsewhere(script, package = "lightgbm"), tolerance = 1e-2)
})

test_that("each function and argument does what it does in LightGBM's package", {
  calls <- parse("lightgbm-calls.R", keep.source = FALSE)
  run <- function(calls) {
    source("lightgbm-setting.R")
    lapply(calls, function(call) try(eval(call, new.env(parent = globalenv())), silent = TRUE))
  }
  ours <- elsewhere(run, calls)
  theirs <- elsewhere(run, calls, package = "lightgbm", env = c(OMP_NUM_THREADS = "1"))
  for (i in seq_along(calls)) {
    is_same <- !inherits(ours[[i]], "try-error") &&
      isTRUE(all.equal(theirs[[i]], ours[[i]], tolerance = 1e-5))
    expect_true(is_same, label = deparse1(calls[[i]]))
  }
})
