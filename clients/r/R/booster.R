#' Save, load and dump models
#'
#' Model files are in LightGBM's text format, which LightGBM and Quickwood's other clients read.
#' They hold a classifier's classes, whichever client named them.
#'
#' @param booster An `lgb.Booster`.
#' @param filename The model's file. Saving replaces it whole or not at all.
#' @param num_iteration How many rounds to keep. `NULL` means up to `best_iter` if the model has
#'   one, and 0 or less means all.
#' @param start_iteration The first round to keep, from 1.
#' @param model_str A model's text, as a string or a raw vector, in place of a file.
#' @return `lgb.load()` gives an `lgb.Booster`, `lgb.save()` its argument invisibly, and
#'   `lgb.dump()` the model as a string of JSON.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(iris[-1], iris[[1]], nrounds = 5, verbose = -1)
#' file <- tempfile()
#' lgb.save(model, file)
#' predict(lgb.load(file), head(iris))
#' substr(lgb.dump(model), 1, 60)
#' @export
lgb.save <- function(booster, filename, num_iteration = NULL, start_iteration = 1L) {
  as_booster(booster, "booster")$save_model(filename, num_iteration, 0L, start_iteration)
}

#' @rdname lgb.save
#' @export
lgb.load <- function(filename = NULL, model_str = NULL) {
  invisible(Booster$new(modelfile = filename, model_str = model_str)$save_raw())
}

#' @rdname lgb.save
#' @export
lgb.dump <- function(booster, num_iteration = NULL, start_iteration = 1L) {
  as_booster(booster, "booster")$dump_model(num_iteration, 0L, start_iteration)
}

#' Keep models with saveRDS
#'
#' A model carries a copy of its trees that [saveRDS()] and [save()] can store, unless it was
#' trained with `serializable = FALSE`. `lgb.make_serializable()` adds that copy and
#' `lgb.drop_serialized()` removes it. A model that has been read back rebuilds itself from the copy
#' at first use; `lgb.restore_handle()` does so at once.
#'
#' @param model An `lgb.Booster`, which is changed in place.
#' @return The model, invisibly.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(iris[-1], iris[[1]], nrounds = 5, verbose = -1, serializable = FALSE)
#' file <- tempfile()
#' saveRDS(lgb.make_serializable(model), file)
#' again <- lgb.drop_serialized(lgb.restore_handle(readRDS(file)))
#' predict(again, head(iris))
#' @export
lgb.make_serializable <- function(model) as_booster(model)$save_raw()

#' @rdname lgb.make_serializable
#' @export
lgb.drop_serialized <- function(model) as_booster(model)$drop_raw()

#' @rdname lgb.make_serializable
#' @export
lgb.restore_handle <- function(model) as_booster(model)$restore_handle()

#' Describe a model
#'
#' Prints the number of trees, the objective, the number of features and where it was trained.
#'
#' @param x,object An `lgb.Booster`.
#' @param ... Not used.
#' @return The model, invisibly.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' summary(lightgbm(iris[-5], iris$Species, nrounds = 5, verbose = -1))
#' @method print lgb.Booster
#' @rawNamespace S3method(print, quickwood.Booster, print.lgb.Booster)
#' @exportS3Method NULL
print.lgb.Booster <- function(x, ...) {
  if (as_booster(x)$check_null_handle() && is.null(x$raw)) {
    writeLines("Quickwood model that was saved without its trees")
    return(invisible(x))
  }
  n_outputs <- x$num_trees_per_iter()
  noun <- if (objective_traits(x$params)$is_multiclass) "classes" else "outputs"
  outputs <- if (n_outputs > 1L) sprintf(" (%d %s)", n_outputs, noun)
  writeLines(c(
    sprintf(
      "Quickwood model (%s, %s)", counted(x$num_iter(), "round"), counted(x$num_trees(), "tree")
    ),
    paste0("Objective: ", objective_of(x), outputs),
    sprintf("Features: %d", length(x$feature_names())),
    sprintf("Trained on: %s", x$device)
  ))
  invisible(x)
}

#' @rdname print.lgb.Booster
#' @method summary lgb.Booster
#' @rawNamespace S3method(summary, quickwood.Booster, summary.lgb.Booster)
#' @exportS3Method NULL
summary.lgb.Booster <- function(object, ...) print(object)

objective_of <- function(model) param_value(model$params, "objective")

counted <- function(count, noun) paste0(count, " ", noun, if (count != 1L) "s")
