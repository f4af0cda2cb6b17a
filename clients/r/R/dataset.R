#' Make a Dataset
#'
#' A Dataset holds rows in the binned form that training uses. The bins are found when it is first
#' used, or by [lgb.Dataset.construct()].
#'
#' In a data frame, factors and text are categorical features, and ordered factors, integers,
#' logicals, dates and text that reads as numbers or dates are numbers. `NA` is a missing value.
#' With a `reference` or an `init_model`, columns are matched as in [predict.lgb.Booster()].
#'
#' @param data A matrix, a sparse matrix, a data frame, or the name of a CSV, TSV or LibSVM file or
#'   of a file from [lgb.Dataset.save()].
#' @param params A named list of parameters, such as `max_bin`.
#' @param reference The Dataset whose bins to use, as validation data must.
#' @param colnames Names for the features, in place of the data's own.
#' @param categorical_feature The columns that hold categories, by name or by number from 1.
#' @param free_raw_data Whether to let go of `data` once it is binned. It cannot be binned again
#'   with other parameters then. It is kept while some column is too rare to have bins.
#' @param label A number for each row. Classes count from 0. A matrix or data frame of several
#'   columns gives an output for each, and `NA` in it is an unknown target. For times to an event,
#'   see [lgb.survival_label()].
#' @param weight A weight for each row.
#' @param group For ranking, the number of rows in each query.
#' @param init_score Raw scores to start from: a vector, or a matrix with a column for each class.
#' @param dataset The Dataset that will be trained on.
#' @return An `lgb.Dataset`.
#' @examples
#' train <- lgb.Dataset(iris[1:100, -1], label = iris[1:100, 1])
#' valid <- lgb.Dataset.create.valid(train, iris[101:150, -1], label = iris[101:150, 1])
#' dim(valid)
#' @export
lgb.Dataset <- function(data, params = list(), reference = NULL, colnames = NULL,
                        categorical_feature = NULL, free_raw_data = TRUE, label = NULL,
                        weight = NULL, group = NULL, init_score = NULL) {
  invisible(Dataset$new(data, params, reference, colnames, categorical_feature, free_raw_data,
    label = label, weight = weight, group = group, init_score = init_score
  ))
}

#' @rdname lgb.Dataset
#' @export
lgb.Dataset.create.valid <- function(dataset, data, label = NULL, weight = NULL, group = NULL,
                                     init_score = NULL, params = list()) {
  invisible(as_dataset(dataset)$create_valid(data, label, weight, group, init_score, params))
}

#' Build, change and save a Dataset
#'
#' These change the Dataset in place. Once it is built, its categorical features and its reference
#' can only be changed if it was made with `free_raw_data = FALSE`.
#'
#' @inheritParams lgb.Dataset
#' @param dataset An `lgb.Dataset`.
#' @param fname The file to write, which [lgb.Dataset()] reads.
#' @return The Dataset, invisibly.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' train <- lgb.Dataset(mtcars[-1], label = mtcars$mpg)
#' lgb.Dataset.set.categorical(train, "gear")
#' lgb.Dataset.construct(train)
#' valid <- lgb.Dataset(mtcars[1:10, -1], label = mtcars$mpg[1:10])
#' lgb.Dataset.set.reference(valid, train)
#' file <- tempfile()
#' lgb.Dataset.save(valid, file)
#' dim(lgb.Dataset(file))
#' @export
lgb.Dataset.construct <- function(dataset) as_dataset(dataset)$construct()

#' @rdname lgb.Dataset.construct
#' @export
lgb.Dataset.set.categorical <- function(dataset, categorical_feature) {
  as_dataset(dataset)$set_categorical_feature(categorical_feature)
}

#' @rdname lgb.Dataset.construct
#' @export
lgb.Dataset.set.reference <- function(dataset, reference) {
  as_dataset(dataset)$set_reference(reference)
}

#' @rdname lgb.Dataset.construct
#' @export
lgb.Dataset.save <- function(dataset, fname) as_dataset(dataset)$save_binary(fname)

#' Take some of a Dataset's rows
#'
#' @param dataset An `lgb.Dataset`.
#' @param idxset Row numbers, from 1. The slice has them in this order, in which a query's rows
#'   must be together.
#' @return An `lgb.Dataset` with the same bins, and those rows' labels and other fields.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' cars <- lgb.Dataset(mtcars[-1], label = mtcars$mpg)
#' get_field(lgb.slice.Dataset(cars, 1:5), "label")
#' @export
lgb.slice.Dataset <- function(dataset, idxset) invisible(as_dataset(dataset)$slice(idxset))

#' Read and set a Dataset's labels and other fields
#'
#' @param dataset An `lgb.Dataset`.
#' @param field_name `"label"`, `"weight"`, `"init_score"`, `"group"` or `"position"`.
#' @param data The new values, or `NULL` to remove the field.
#' @return `get_field()` gives a vector, a matrix for labels of several columns, or `NULL` if the
#'   field is not set. `set_field()` changes the Dataset in place and gives it invisibly.
#' @examples
#' cars <- lgb.Dataset(mtcars[-1], label = mtcars$mpg)
#' set_field(cars, "weight", 1 / mtcars$wt)
#' head(get_field(cars, "weight"))
#' @export
get_field <- function(dataset, field_name) UseMethod("get_field")

#' @rdname get_field
#' @export
set_field <- function(dataset, field_name, data) UseMethod("set_field")

#' @export
get_field.lgb.Dataset <- function(dataset, field_name) dataset$get_field(field_name)

#' @export
set_field.lgb.Dataset <- function(dataset, field_name, data) dataset$set_field(field_name, data)

#' A Dataset's size and column names
#'
#' With these, `nrow()`, `ncol()` and `colnames()` work too. Rows have no names.
#'
#' @param x An `lgb.Dataset`.
#' @param value A list of `NULL` and the columns' names.
#' @return What the same functions give for a matrix.
#' @examples
#' cars <- lgb.Dataset(mtcars[2:3], label = mtcars$mpg)
#' dim(cars)
#' colnames(cars) <- c("cylinders", "displacement")
#' dimnames(cars)
#' @rawNamespace S3method(dim, quickwood.Dataset, dim.lgb.Dataset)
#' @exportS3Method NULL
dim.lgb.Dataset <- function(x) as_dataset(x)$dim()

#' @rdname dim.lgb.Dataset
#' @rawNamespace S3method(dimnames, quickwood.Dataset, dimnames.lgb.Dataset)
#' @exportS3Method NULL
dimnames.lgb.Dataset <- function(x) list(NULL, as_dataset(x)$get_colnames())

#' @rdname dim.lgb.Dataset
#' @rawNamespace S3method("dimnames<-", quickwood.Dataset, "dimnames<-.lgb.Dataset")
#' @exportS3Method NULL
`dimnames<-.lgb.Dataset` <- function(x, value) {
  if (!is.list(value) || length(value) != 2L || !is.null(value[[1L]])) {
    fail("A Dataset's dimnames must be a list of NULL and the columns' names")
  }
  as_dataset(x)$set_colnames(value[[2L]] %||% paste0("Column_", seq_len(ncol(x)) - 1L))
}
