setLGBMthreads(2L)

quake_x <- as.matrix(quakes[-4])
quake_y <- quakes$mag
first <- 1:700

quake_data <- function(rows = 1:1000, ...) lgb.Dataset(quake_x[rows, ], label = quake_y[rows], ...)

train <- function(params = list(), data = quake_data(), nrounds = 10L, ...) {
  lgb.train(params, data, nrounds, verbose = -1L, ...)
}

fit <- function(x, y, nrounds = 10L, ...) lightgbm(x, y, nrounds = nrounds, verbose = -1L, ...)

# Each tree as the model's file holds it.
trees <- function(model, ...) {
  text <- sub("end of trees.*", "", model$save_model_to_string(...))
  strsplit(text, "\nTree=", fixed = TRUE)[[1L]][-1L]
}

# How many of the library's objects are alive.
n_held <- function(collect = TRUE) {
  if (collect) gc()
  .Call(quickwood:::C_n_held)
}

# A job for each kind of model that has several outputs, or labels or features of its own kind.
output_jobs <- local({
  job <- function(name, y, ..., x = quake_x) {
    list(name = name, x = x, y = as.matrix(y), params = list(..., num_leaves = 4L, max_bin = 15L))
  }
  is_seen <- seq_len(1000L) %% 3L > 0L
  list(
    job("multi-target", cbind(quake_y, -quake_y^2)),
    job("multi-label", cbind(quake_y > 4.4, quake_y > 5), objective = "binary"),
    job("a shared tree", cbind(quake_y, -quake_y^2), multi_strategy = "multi_output_tree"),
    job("quantile", quake_y, objective = "quantile", alpha = c(0.2, 0.8)),
    job("expectile", quake_y, objective = "expectile", alpha = c(0.2, 0.8)),
    job("normal", quake_y, objective = "normal"),
    job("survival_cox", ifelse(is_seen, quake_y, -quake_y), objective = "survival_cox"),
    job("survival_aft", cbind(quake_y, ifelse(is_seen, quake_y, Inf)), objective = "survival_aft"),
    job("an encoding", quake_y,
      category_encoders = "target", x = transform(quakes[-4], stations = factor(stations %/% 10))
    )
  )
})

job_data <- function(job, rows) lgb.Dataset(job$x[rows, ], label = job$y[rows, ])
