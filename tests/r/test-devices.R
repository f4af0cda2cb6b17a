# The package under test was compiled with -march=native, and Python's library without.
weather <- transform(airquality, Month = month.abb[Month])
jobs <- list(
  list(weather[-4], weather$Temp, objective = "huber", min_data_per_group = 5, lambda_l2 = 0.3),
  list(quakes[-4], as.integer(quakes$mag > 4.6),
    objective = "binary", bagging_fraction = 0.7, bagging_freq = 1, feature_fraction = 0.8
  ),
  list(iris[-5], as.integer(iris$Species) - 1, objective = "multiclass", num_class = 3)
)
jobs <- lapply(jobs, function(job) {
  list(x = job[[1]], y = job[[2]], params = c(job[-(1:2)], num_iterations = 8, verbosity = -1))
})

train_all <- function(jobs, ...) {
  lapply(jobs, function(job) {
    model <- lightgbm(job$x, job$y, params = c(job$params, ...))
    predicted <- predict(model, job$x, params = list(...)["device"])
    list(text = model$save_model_to_string(), device = model$device, predicted = predicted)
  })
}
on_cpu <- train_all(jobs, device = "cpu")

test_that("the emulated GPUs give the CPU's trees and predictions", {
  for (choice in list(list(device = "gpu"), list(device = "cuda", num_gpu = 2))) {
    on_gpu <- do.call(on_emulator, c(list(train_all, jobs), choice))
    for (i in seq_along(jobs)) {
      expect_no_match(on_gpu[[i]]$device, "^cpu")
      expect_identical(tree_text(on_gpu[[i]]$text), tree_text(on_cpu[[i]]$text))
      expect_identical(on_gpu[[i]]$predicted, on_cpu[[i]]$predicted)
    }
  }
})

test_that("the GPUs are listed, the wait for PTX is explained once, and a third is refused", {
  seen <- on_emulator(function() {
    run <- function(...) {
      lightgbm(iris[-1], iris[[1]], nrounds = 1, params = list(device = "gpu", ...))
    }
    list(
      devices = quickwood_devices(), messages = testthat::capture_messages(list(run(), run())),
      refusal = tryCatch(run(num_gpu = 3), error = identity)
    )
  })
  expect_identical(seen$devices$id, 0:1)
  expect_length(grep("compiling Quickwood's kernels", seen$messages), 1L)
  expect_s3_class(seen$refusal, "quickwood_error")
})

test_that("Python gives the same trees, and each reads the other's models", {
  for (i in seq_along(jobs)) {
    job <- jobs[[i]]
    folder <- withr::local_tempdir()
    write.csv(cbind(job$x, label = job$y), file.path(folder, "rows.csv"), row.names = FALSE)
    jsonlite::write_json(job$params, file.path(folder, "params.json"), auto_unbox = TRUE)
    lgb.save(lgb.load(model_str = on_cpu[[i]]$text), file.path(folder, "r.txt"))
    expect_identical(system2(Sys.getenv("PYTHON"), c("train.py", folder)), 0L)

    from_python <- file.path(folder, "python.txt")
    expect_identical(tree_text(file_text(from_python)), tree_text(on_cpu[[i]]$text))
    expect_identical(predict(lgb.load(from_python), job$x), on_cpu[[i]]$predicted)
    predicted <- readBin(file.path(folder, "predicted.bin"), "double", 1e4)
    expect_identical(predicted, as.vector(t(on_cpu[[i]]$predicted)))
  }
})

test_that("the package's own tests of a GPU pass on the emulator", {
  counts <- on_emulator(function() {
    file <- "../../clients/r/tests/testthat/test-gpu.R"
    colSums(as.data.frame(testthat::test_file(file))[c("passed", "failed", "error", "skipped")])
  })
  expect_gt(counts[["passed"]], 0)
  expect_identical(counts[-1], c(failed = 0, error = 0, skipped = 0))
})
