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
