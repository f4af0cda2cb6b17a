field_codes <- c(label = 0L, weight = 1L, init_score = 2L, group = 3L, position = 4L)

# Besides the Dataset's own, these bear on its bins, and these on how it is built.
binning_params <- c("min_data_in_leaf", "seed", "linear_tree")
building_params <- c("device_type", "gpu_device_id", "num_gpu", "num_threads", "verbosity")

field_code <- function(name) {
  if (!is_string(name) || !name %in% names(field_codes)) {
    fail("field_name must be one of ", toString(names(field_codes)))
  }
  field_codes[[name]]
}

as_field <- function(values, name) {
  if (is.null(values)) return(NULL)
  if (is.data.frame(values)) values <- as.matrix(values)
  if (!is.numeric(values) && !is.logical(values)) {
    fail(name, " must be numbers, not a ", class(values)[1L], ". lightgbm() takes factor labels")
  }
  if (anyNA(values)) fail(name, " holds NA at position ", which(is.na(values))[1L])
  if (!name %in% c("group", "position")) return(as.double(values))
  if (!is_whole(values)) fail(name, " must hold whole numbers")
  as.integer(values)
}

# Bins are found at first use, when the parameters of training are known. A slice has `rows`, and
# the Dataset that they come from as its reference.
Dataset <- R6::R6Class("lgb.Dataset",
  cloneable = FALSE,
  public = list(
    initialize = function(data, params = list(), reference = NULL, colnames = NULL,
                          categorical_feature = NULL, free_raw_data = TRUE, used_indices = NULL,
                          label = NULL, weight = NULL, group = NULL, init_score = NULL) {
      private$rows <- used_indices
      if (is.null(used_indices)) {
        private$data <- if (is_string(data)) path.expand(data) else check_table(data)
      }
      private$params <- main_names(params)
      private$frees_data <- as_flag(free_raw_data, "free_raw_data")
      private$categorical <- categorical_feature
      if (!is.null(reference)) self$set_reference(reference)
      self$set_colnames(colnames)
      fields <- list(label = label, weight = weight, group = group, init_score = init_score)
      for (name in names(fields)) private$fields[[name]] <- as_field(fields[[name]], name)
    },
    create_valid = function(data, label = NULL, weight = NULL, group = NULL, init_score = NULL,
                            params = list()) {
      Dataset$new(data, params, self,
        free_raw_data = private$frees_data,
        label = label, weight = weight, group = group, init_score = init_score
      )
    },
    construct = function() {
      self$get_handle()
      invisible(self)
    },
    get_handle = function(run = list(), base = NULL) {
      if (!is.null(private$reference)) {
        source <- private$reference$get_handle(run, base)
        if (!identical(source, private$source)) private$unbuild("follow its reference's new bins")
        private$source <- source
      } else if (private$is_built()) {
        private$check_binning(run)
      }
      if (!private$is_built()) private$build(run, base)
      private$handle
    },
    # The handle, with the scores of `base` for its rows. Once those have been freed, the library
    # uses the scores that it has kept, or else works them out from the bins.
    scored_handle = function(run, base) {
      data <- private$data
      if (!is.null(base) && !is.null(private$rows)) data <- private$reference$scored_handle(run, base)
      handle <- self$get_handle(run, base)
      if (is.null(base) || is.null(data)) return(handle)
      if (is.null(private$rows) && !is_string(data)) data <- as_table(data, private$features())
      params <- params_text(merge_params(private$built_with, only_params(run, building_params)))
      .Call(C_dataset_score, handle, base, data, private$rows - 1L, params)
      handle
    },
    dim = function() {
      if (!private$is_built() && !is.null(dim(private$data))) return(dim(private$data))
      about <- private$describe()
      as.integer(c(about$n_rows, length(about$names)))
    },
    get_feature_num_bin = function(feature) {
      about <- private$describe()
      about$n_bins[column_numbers(feature, about$names, "feature") + 1L]
    },
    get_colnames = function() {
      if (private$is_built() || is.null(dim(private$data))) return(private$describe()$names)
      private$names %||% colnames(private$data)
    },
    set_colnames = function(colnames) {
      if (is.null(colnames)) return(invisible(self))
      colnames <- as.character(colnames)
      n_columns <- ncol(private$data) %||% length(colnames)
      if (length(colnames) != n_columns || anyNA(colnames)) {
        fail("colnames must name each of the ", n_columns, " columns")
      }
      if (private$is_built()) .Call(C_dataset_set_names, private$handle, colnames)
      private$names <- colnames
      invisible(self)
    },
    get_field = function(field_name) {
      code <- field_code(field_name)
      given <- private$fields[[field_name]]
      if (!is.null(given) || (!private$is_built() && !is.null(dim(private$data)))) return(given)
      if (!private$is_built() && is.null(private$data) && is.null(private$rows)) return(NULL)
      values <- .Call(C_dataset_field, self$get_handle(), code)
      if (field_name == "group" && length(values)) diff(values) else values
    },
    set_field = function(field_name, data) {
      code <- field_code(field_name)
      values <- as_field(data, field_name)
      if (private$is_built()) .Call(C_dataset_set_field, private$handle, code, values)
      private$fields[field_name] <- list(values)
      invisible(self)
    },
    slice = function(idxset) {
      rows <- sort(as_positions(idxset, self$dim()[1L], "idxset"))
      Dataset$new(NULL, reference = self, used_indices = rows)
    },
    update_params = function(params) {
      params <- main_names(params)
      if (private$is_built()) private$check_binning(params)
      private$params <- merge_params(private$params, params)
      invisible(self)
    },
    get_params = function() {
      if (!is.null(private$rows)) return(private$reference$get_params())
      dataset_params(if (private$is_built()) private$built_with else private$params)
    },
    set_categorical_feature = function(categorical_feature) {
      if (!identical(categorical_feature, private$categorical)) {
        private$unbuild("change its categorical features")
        private$categorical <- categorical_feature
      }
      invisible(self)
    },
    set_reference = function(reference) {
      check_class(reference, "lgb.Dataset", "reference")
      if (identical(reference, private$reference)) return(invisible(self))
      if (reference$descends_from(self)) fail("A Dataset cannot be its own reference")
      if (!is.null(private$reference) && !is.null(private$rows)) {
        fail("A slice keeps the bins of the Dataset that it was taken from")
      }
      private$unbuild("take another reference")
      private$reference <- reference
      invisible(self)
    },
    # The Dataset whose bins this one has.
    origin = function() if (is.null(private$reference)) self else private$reference$origin(),
    descends_from = function(other) {
      identical(self, other) ||
        (!is.null(private$reference) && private$reference$descends_from(other))
    },
    save_binary = function(fname) {
      .Call(C_dataset_save, self$get_handle(), as_path(fname, "fname"))
      invisible(self)
    }
  ),
  private = list(
    data = NULL, rows = NULL, reference = NULL, names = NULL, categorical = NULL,
    fields = list(), params = list(), frees_data = TRUE,
    handle = NULL, source = NULL, built_with = list(),
    is_built = function() .Call(C_is_live, private$handle),
    describe = function() .Call(C_dataset_describe, self$get_handle()),
    features = function() {
      if (is.null(private$names) && !is.null(private$reference)) private$reference$get_colnames()
    },
    can_rebuild = function() !is.null(private$data) || !is.null(private$rows),
    unbuild = function(purpose) {
      if (private$is_built() && !private$can_rebuild()) {
        fail("The Dataset freed its rows, so it cannot ", purpose, ". Use free_raw_data = FALSE")
      }
      private$handle <- NULL
    },
    check_binning = function(run) {
      wanted <- c(dataset_params(run), only_params(run, "min_data_in_leaf"))
      if (!length(wanted)) return()
      if (is_string(private$data) && .Call(C_dataset_is_saved, private$data)) return()
      tryCatch(
        .Call(C_params_check_change, params_text(private$built_with), params_text(wanted)),
        quickwood_error_argument = function(condition) {
          if (!private$can_rebuild()) stop(condition)
          private$params <- merge_params(private$params, dataset_params(private$built_with))
          private$handle <- NULL
        }
      )
    },
    categorical_text = function(names) {
      chosen <- private$categorical
      if (is.null(names) && is.character(chosen)) {
        return(paste0("name:", paste(chosen, collapse = ",")))
      }
      n_columns <- ncol(private$data) %||% max(chosen, 0, na.rm = TRUE)
      column_numbers(chosen, names %||% character(n_columns), "categorical_feature")
    },
    params_for = function(run, names) {
      if (!is.null(private$reference)) {
        run <- merge_params(only_params(run, building_params), private$reference$get_params())
        return(merge_params(run, private$params))
      }
      run <- only_params(run, c(param_table()$dataset, binning_params, building_params))
      params <- merge_params(private$params, run)
      if (length(private$categorical)) params$categorical_feature <- private$categorical_text(names)
      params
    },
    bin = function(params, names, base) {
      if (!is.null(private$rows)) return(.Call(C_dataset_subset, private$source, private$rows - 1L))
      data <- private$data
      if (!is_string(data)) {
        features <- private$features()
        data <- as_table(data, features)
        if (!is.null(features)) names <- NULL
      }
      .Call(C_dataset_create, data, params_text(params), names, private$source, base)
    },
    build = function(run, base) {
      if (!private$can_rebuild()) {
        fail("This Dataset was built in another R process. Keep Datasets with lgb.Dataset.save()")
      }
      names <- private$names %||% colnames(private$data)
      params <- private$params_for(run, names)
      handle <- with_room(function() private$bin(params, names, base))
      on.exit(if (!identical(handle, private$handle)) .Call(C_release, handle))
      if (!is.null(private$names)) .Call(C_dataset_set_names, handle, private$names)
      for (name in names(private$fields)) {
        .Call(C_dataset_set_field, handle, field_code(name), private$fields[[name]])
      }
      private$handle <- handle
      private$built_with <- params
      if (private$frees_data && !is_string(private$data)) private$data <- NULL
    }
  )
)
