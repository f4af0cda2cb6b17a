field_codes <- c(label = 0L, weight = 1L, init_score = 2L, group = 3L, position = 4L)

# Besides the Dataset's own, these bear on its bins, and these on how it is built.
binning_params <- c("min_data_in_leaf", "linear_tree")
building_params <- c("device_type", "gpu_device_id", "num_gpu", "num_threads", "verbosity")

# Whatever an earlier run said of these, its bins give the next run the same trees.
neutral_params <- c(
  "enable_bundle", "is_enable_sparse", "pre_partition", "feature_pre_filter", "linear_tree"
)

field_code <- function(name) {
  if (!is_string(name) || !name %in% names(field_codes)) {
    fail("field_name must be one of ", toString(names(field_codes)))
  }
  field_codes[[name]]
}

spelt_numbers <- function(text, name) {
  numbers <- suppressWarnings(`storage.mode<-`(text, "double"))
  word <- text[is.na(numbers) & !is.na(text)]
  if (length(word)) fail(name, " must be numbers, not '", word[1L], "'. lightgbm() takes words")
  numbers
}

# Column by column, since as.matrix() rounds numbers that stand beside text.
frame_numbers <- function(frame, name) {
  columns <- lapply(frame, function(column) {
    as_field(if (is.factor(column)) as.character(column) else column, name)
  })
  do.call(cbind, columns)
}

as_field <- function(values, name) {
  if (is.null(values)) return(NULL)
  if (inherits(values, "Surv")) {
    fail(name, " must be numbers, not a Surv. Use lgb.survival_label(), or lightgbm()")
  }
  if (is.data.frame(values)) values <- frame_numbers(values, name)
  if (is.list(values) && all(lengths(values) == 1L)) values <- unlist(values)
  if (is.character(values)) values <- spelt_numbers(values, name)
  if (!is.numeric(values) && !is.logical(values)) {
    fail(name, " must be numbers, not a ", class(values)[1L], ". lightgbm() takes factor labels")
  }
  if (name == "label" && is.matrix(values) && ncol(values) > 1L) {
    return(matrix(as_doubles(values), nrow(values), dimnames = list(NULL, colnames(values))))
  }
  values <- as_doubles(values)
  if (!name %in% c("group", "position")) return(values)
  if (anyNA(values)) fail(name, " holds NA at position ", which(is.na(values))[1L])
  if (!is_whole(values)) fail(name, " must hold whole numbers")
  as.integer(values)
}

binning_of <- function(params) only_params(params, c(param_table()$dataset, binning_params))

# What a run asks of bins, with the default for all that only `before` gives a value.
with_defaults <- function(wanted, before) {
  left <- setdiff(names(before), c(names(wanted), neutral_params))
  c(wanted, sapply(left, param_value, params = list(), simplify = FALSE))
}

check_together <- function(rows, group) {
  queries <- rle(findInterval(rows - 1L, cumsum(group)))$values
  if (anyDuplicated(queries)) {
    fail("idxset must keep together the rows of query ", queries[anyDuplicated(queries)] + 1L)
  }
}

# Bins are found at first use, when the parameters of training are known. A slice has `rows`, and
# the Dataset that they come from as its reference.
Dataset <- R6::R6Class("lgb.Dataset",
  cloneable = FALSE,
  public = list(
    initialize = function(data, params = list(), reference = NULL, colnames = NULL,
                          categorical_feature = NULL, free_raw_data = TRUE, used_indices = NULL,
                          label = NULL, weight = NULL, group = NULL, init_score = NULL) {
      claim(self)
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
    # Drops bins that a new Dataset would not get from this run of training.
    suit = function(run, base) {
      if (private$is_borrowing) {
        private$unbuild("leave its reference")
        private$reference <- private$own_reference
        private$source <- NULL
        private$is_borrowing <- FALSE
      }
      if (!is.null(private$rows)) {
        private$reference$suit(run, base)
      } else if (!is.null(private$reference)) {
        self$origin()$lend(run)
      } else if (private$is_built() && !private$is_saved()) {
        private$drop_unsuitable(binning_of(run), base)
      }
      invisible(self)
    },
    # A reference keeps what the run does not contradict, since its bins were asked for.
    lend = function(run) if (private$is_built()) private$check_binning(run),
    borrow_bins = function(training) {
      if (identical(self$origin(), training$origin())) return()
      if (!is.null(private$rows)) return(private$reference$borrow_bins(training))
      own <- if (private$is_borrowing) private$own_reference else private$reference
      self$set_reference(training)
      private$own_reference <- own
      private$is_borrowing <- TRUE
    },
    get_handle = function(run = list(), base = NULL) {
      if (!is.null(private$reference)) {
        source <- private$reference$get_handle(run, base)
        if (!identical(source, private$source)) private$unbuild("follow its reference's new bins")
        private$source <- source
      }
      if (!private$is_built()) private$build(run, base)
      private$handle
    },
    # The handle, with the scores of `base` for its rows. Once those have been freed, the library
    # uses the scores that it has kept, or else works them out from the bins.
    scored_handle = function(run, base) {
      data <- private$data
      if (!is.null(base) && !is.null(private$rows)) {
        data <- private$reference$scored_handle(run, base)
      }
      handle <- self$get_handle(run, base)
      if (is.null(base) || is.null(data)) return(handle)
      params <- params_text(merge_params(private$built_with, only_params(run, building_params)))
      if (is.null(private$rows) && !is_string(data)) {
        predictor <- new_predictor(base, "raw", c(0L, 0L), list(device_type = "cpu"))
        on.exit(.Call(C_release, predictor))
        target <- list(predictor, base, NULL, NULL)
        data <- as_table(data, target, private$names %||% column_names(data))
      }
      .Call(C_dataset_score, handle, base, data, private$rows - 1L, params)
      handle
    },
    # The handle with the bins of `training`, for a run with these parameters.
    handle_beside = function(training, params, base) {
      self$borrow_bins(training)
      self$scored_handle(only_params(params, building_params), base)
    },
    # Evaluates `task` before the rows are freed, so that it can bin them in several ways.
    with_rows_kept = function(task) {
      frees_data <- private$frees_data
      on.exit({
        private$frees_data <- frees_data
        if (private$is_built()) private$free_data()
      })
      private$frees_data <- FALSE
      task
    },
    # Scores that cannot be worked out again are kept, for the next run from the same model.
    release_scores = function() {
      if (!is.null(private$rows)) private$reference$release_scores()
      if (private$is_built() && private$can_rebuild()) {
        .Call(C_dataset_score, private$handle, NULL, NULL, NULL, "")
      }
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
    # NULL unless the labels have several columns, which need not have names.
    label_names = function() {
      label <- private$fields[["label"]]
      if (is.null(label) && !is.null(private$rows)) return(private$reference$label_names())
      label <- label %||% self$get_field("label")
      if (is.matrix(label)) colnames(label) %||% character(ncol(label))
    },
    set_field = function(field_name, data) {
      code <- field_code(field_name)
      values <- as_field(data, field_name)
      if (private$is_built()) .Call(C_dataset_set_field, private$handle, code, values)
      private$fields[field_name] <- list(values)
      invisible(self)
    },
    slice = function(idxset) {
      rows <- as_positions(idxset, self$dim()[1L], "idxset")
      if (is.unsorted(rows)) check_together(rows, self$get_field("group"))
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
      if (private$is_built()) return(dataset_params(private$built_with))
      lent <- if (!is.null(private$reference)) private$reference$get_params()
      merge_params(as.list(lent), dataset_params(private$params))
    },
    # The raw values that an earlier run kept for linear trees do not make this run's linear.
    training_params = function() {
      if (!is.null(private$reference)) return(private$reference$training_params())
      params <- self$get_params()
      if (is.null(params[["linear_tree"]])) return(params)
      params$linear_tree <- private$params[["linear_tree"]] %||% FALSE
      params
    },
    set_categorical_feature = function(categorical_feature) {
      if (!identical(categorical_feature, private$categorical)) {
        private$unbuild("change its categorical features")
        private$categorical <- categorical_feature
      }
      invisible(self)
    },
    set_reference = function(reference) {
      reference <- as_dataset(reference, "reference")
      private$is_borrowing <- FALSE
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
    has_raw_rows = function() !is.null(private$data),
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
    asked = list(), base = NULL, # what the run that built it gave
    is_borrowing = FALSE, own_reference = NULL, # a run made its training set the reference
    is_built = function() .Call(C_is_live, private$handle),
    describe = function() .Call(C_dataset_describe, self$get_handle()),
    is_saved = function() is_string(private$data) && .Call(C_dataset_is_saved, private$data),
    can_rebuild = function() !is.null(private$data) || !is.null(private$rows),
    unbuild = function(purpose) {
      if (private$is_built() && !private$can_rebuild()) {
        fail("The Dataset freed its rows, so it cannot ", purpose, ". Use free_raw_data = FALSE")
      }
      private$handle <- NULL
    },
    check_binning = function(run) {
      wanted <- dataset_params(run)
      if (private$can_rebuild()) wanted$min_data_in_leaf <- run[["min_data_in_leaf"]]
      if (!length(wanted) || private$is_saved()) return()
      tryCatch(
        .Call(C_params_check_change, params_text(private$built_with), params_text(wanted)),
        quickwood_error_argument = function(condition) {
          if (!private$can_rebuild()) stop(condition)
          private$handle <- NULL
        }
      )
    },
    has_bins_for = function(asked) {
      others <- function(params) params[sort(setdiff(names(params), "min_data_in_leaf"))]
      size <- as.integer(param_value(merge_params(private$params, asked), "min_data_in_leaf"))
      sizes <- .Call(C_dataset_describe, private$handle)$leaf_sizes
      size >= sizes[1L] && size <= sizes[2L] &&
        params_text(others(asked)) == params_text(others(private$asked))
    },
    drop_unsuitable = function(asked, base) {
      if (private$can_rebuild()) {
        if (!identical(base, private$base) || !private$has_bins_for(asked)) private$handle <- NULL
        return()
      }
      # A continued run may well keep the bins of its model's run.
      wanted <- merge_params(dataset_params(private$params), asked)
      wanted <- with_defaults(wanted, if (is.null(base)) private$asked)
      if (!is.null(private$categorical)) wanted$categorical_feature <- NULL
      withCallingHandlers(private$check_binning(wanted), quickwood_error = function(condition) {
        fail(conditionMessage(condition), ". With free_raw_data = FALSE it is binned again")
      })
    },
    # A base model's features need not be in the order of the columns, so they go by name.
    categorical_text = function(names, base) {
      chosen <- private$categorical
      if (!is.null(base) && !is.null(names)) {
        chosen <- names[column_numbers(chosen, names, "categorical_feature") + 1L]
        names <- NULL
      }
      if (is.null(names) && is.character(chosen)) {
        return(paste0("name:", paste(chosen, collapse = ",")))
      }
      n_columns <- ncol(private$data) %||% max(chosen, 0, na.rm = TRUE)
      column_numbers(chosen, names %||% character(n_columns), "categorical_feature")
    },
    params_for = function(run, names, base) {
      if (!is.null(private$reference)) {
        run <- merge_params(only_params(run, building_params), private$reference$get_params())
        return(merge_params(run, private$params))
      }
      params <- merge_params(private$params, c(binning_of(run), only_params(run, building_params)))
      if (length(private$categorical)) {
        params$categorical_feature <- private$categorical_text(names, base)
      }
      params
    },
    bin = function(params, names, base) {
      if (!is.null(private$rows)) return(.Call(C_dataset_subset, private$source, private$rows - 1L))
      data <- private$data
      params <- params_text(params)
      if (!is_string(data)) {
        is_matched <- !is.null(base) || !is.null(private$reference)
        given <- (if (is_matched) private$names) %||% column_names(data)
        if (is_matched || identical(names, given)) names <- NULL
        data <- as_table(data, list(NULL, base, private$source, params), given)
      }
      .Call(C_dataset_create, data, params, names, private$source, base)
    },
    # A later run may need other bins: in place of those that a run lent, after the reference's have
    # changed, or for the rare columns that a lower min_data_in_leaf would use.
    may_need_data = function() {
      if (!is.null(private$reference)) return(private$is_borrowing || self$origin()$has_raw_rows())
      param_value(private$built_with, "feature_pre_filter") == "1" &&
        0L %in% .Call(C_dataset_describe, private$handle)$n_bins
    },
    free_data = function() {
      if (!private$frees_data || is_string(private$data)) return()
      if (!private$may_need_data()) private$data <- NULL
      # Its owner is now free to change it in place.
      if (data.table::is.data.table(private$data)) private$data <- data.table::copy(private$data)
    },
    build = function(run, base) {
      if (!private$can_rebuild()) {
        fail("This Dataset was built in another R process. Keep Datasets with lgb.Dataset.save()")
      }
      names <- private$names %||% colnames(private$data)
      params <- private$params_for(run, names, base)
      handle <- with_room(function() private$bin(params, names, base))
      on.exit(if (!identical(handle, private$handle)) .Call(C_release, handle))
      is_named_late <- !is.null(private$names) && is.null(dim(private$data))
      if (is_named_late) .Call(C_dataset_set_names, handle, private$names)
      for (name in names(private$fields)) {
        .Call(C_dataset_set_field, handle, field_code(name), private$fields[[name]])
      }
      private$handle <- handle
      private$built_with <- params
      private$asked <- binning_of(run)
      private$base <- base
      private$free_data()
    }
  )
)
