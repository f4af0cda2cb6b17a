# What a model's outputs stand for: classes, label columns, levels, or a mean and its spread.

# Words, numbers or logicals; or NULL if the classes stand for 0, 1, ...
model_classes <- function(handle) unlist(jsonlite::parse_json(.Call(C_model_classes, handle)))

# The classes go into the model's text too, unless a custom objective left it too few outputs.
name_classes <- function(model, classes, serializable = TRUE) {
  model$data_processor <- list(factor_levels = classes)
  if (is.character(classes) && length(classes) <= max(model$num_trees_per_iter(), 2L)) {
    json <- jsonlite::toJSON(enc2utf8(classes), na = "string")
    .Call(C_model_name_classes, model$get_handle(), json)
  }
  if (as_flag(serializable, "serializable")) model$save_raw()
  model
}

# For a model of several outputs. NULL if they have no names.
output_names <- function(model, is_raw = TRUE) {
  classes <- model$data_processor$factor_levels
  if (!is.null(classes)) return(as.character(classes))
  if (!is.null(model$label_names)) return(if (any(nzchar(model$label_names))) model$label_names)
  if (objective_of(model) == "normal") return(c("mean", if (is_raw) "log_sd" else "sd"))
  if (!objective_of(model) %in% c("quantile", "expectile")) return(NULL)
  levels <- strsplit(param_value(model$params, "alpha"), ",", fixed = TRUE)[[1L]]
  if (length(levels) > 1L) as.character(as.double(levels))
}

likeliest_class <- function(values, model) {
  levels <- model$data_processor$factor_levels
  traits <- objective_traits(model$params)
  is_one_of <- traits$is_multiclass || (is_custom(model) && is.null(model$label_names))
  if (is.matrix(values) && is_one_of) {
    classes <- max.col(values, ties.method = "first") - 1L
  } else if (is_custom(model)) {
    classes <- (values > 0) + 0L
  } else if (traits$is_binary || !is.null(levels)) {
    classes <- (values >= 0.5) + 0L
  } else {
    return(values)
  }
  if (is.null(levels)) return(classes)
  if (is.character(levels)) factor(levels[classes + 1L], levels) else levels[classes + 1L]
}
