# The data and shorthands of lightgbm-calls.R, for whichever package is attached.
x <- `rownames<-`(as.matrix(quakes[-4]), NULL)
sparse <- Matrix::Matrix(x, sparse = TRUE)
y <- quakes$mag
y2 <- as.integer(y > 4.6)
y3 <- as.integer(cut(y, c(0, 4.4, 4.8, 9))) - 1L
halves <- list(1:350, 351:700)

csv <- function(header = FALSE) {
  file <- tempfile(fileext = ".csv")
  write.table(cbind(y, x), file, sep = ",", row.names = FALSE, col.names = header, quote = FALSE)
  file
}

params <- function(...) {
  usual <- list(objective = "regression", num_leaves = 4L, num_threads = 1L, verbose = -1L)
  modifyList(usual, list(...))
}

train_set <- function(label = y, rows = 1:700, ...) {
  lgb.Dataset(x[rows, ], label = label[rows], params = list(verbose = -1L), ...)
}
valid_set <- function(label = y, ...) train_set(label, 701:1000, ...)

regressor <- function(..., label = y, n = 3L) lgb.train(params(...), train_set(label), n)
binary <- function() regressor(objective = "binary", label = y2)
multiclass <- function() regressor(objective = "multiclass", num_class = 3L, label = y3)
direct <- function(...) lightgbm(..., nrounds = 3L, verbose = -1L, num_threads = 1L)

mean_score <- function(preds, data) list(name = "mine", value = mean(preds), higher_better = FALSE)
squared_error <- function(preds, data) {
  list(grad = preds - get_field(data, "label"), hess = rep(1, length(preds)))
}

results <- function(model) list(model$best_iter, model$best_score, model$record_evals)
refused <- function(call) stopifnot(inherits(try(call, silent = TRUE), "try-error"))
