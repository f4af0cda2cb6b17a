# Lists of parameters. Their names, aliases, defaults and rules are the library's.

known <- new.env()

param_table <- function() {
  if (is.null(known$table)) {
    cells <- .Call(C_param_table)
    spellings <- Map(c, cells[1L, ], strsplit(cells[2L, ], ",", fixed = TRUE))
    main <- stats::setNames(rep(cells[1L, ], lengths(spellings)), trimws(unlist(spellings)))
    known$table <- list(main = main, dataset = cells[1L, cells[3L, ] == "dataset"])
  }
  known$table
}

# The same parameters under their main names. A main name beats an alias, and a dot reads as an
# underscore.
main_names <- function(params) {
  params <- params %||% list()
  if (!is.list(params) || (length(params) && (is.null(names(params)) || "" %in% names(params)))) {
    fail("params must be a list in which everything has a name")
  }
  params <- params[lengths(params) > 0L]
  if (!length(params)) return(list())
  given <- chartr(".", "_", names(params))
  main <- unname(param_table()$main[given])
  main[is.na(main)] <- given[is.na(main)]
  ranked <- order(names(params) != main)
  is_kept <- seq_along(given) %in% ranked[!duplicated(main[ranked])]
  for (i in which(!is_kept)) {
    if (!identical(params[[i]], params[[which(is_kept & main == main[i])]])) {
      warning(main[i], " is given twice, so ", names(params)[i], " is ignored", call. = FALSE)
    }
  }
  stats::setNames(params[is_kept], main[is_kept])
}

# The later list wins.
merge_params <- function(params, overrides) {
  params[names(overrides)] <- overrides
  params
}

only_params <- function(params, names) params[names(params) %in% names]

dataset_params <- function(params) only_params(params, param_table()$dataset)

value_text <- function(value, name) {
  if (is.list(value)) value <- unlist(value)
  if (!is.atomic(value) || anyNA(value)) fail(name, " must be numbers, text or logicals, not NA")
  if (is.logical(value)) value <- tolower(value)
  if (is.double(value)) {
    short <- sprintf("%.15g", value)
    value <- ifelse(as.double(short) == value, short, sprintf("%.17g", value))
  }
  paste0('"', gsub('(["\\\\])', "\\\\\\1", enc2utf8(paste(value, collapse = ","))), '"')
}

params_text <- function(params) {
  values <- vapply(seq_along(params), function(i) value_text(params[[i]], names(params)[i]), "")
  paste(sprintf("%s=%s", names(params), values), collapse = " ")
}

# The value that holds once the library has applied its defaults and rules, as text.
param_value <- function(params, name) {
  .Call(C_param_value, params_text(only_params(params, name)), name)
}

# Columns given by name or by number from 1, as numbers from 0.
column_numbers <- function(columns, names, what) {
  if (!is.character(columns)) return(as_positions(columns, length(names), what) - 1L)
  found <- match(columns, names)
  if (anyNA(found)) fail(what, " names '", columns[is.na(found)][1L], "', which is not a column")
  found - 1L
}

# `is_multiclass`, `is_binary` and `is_probability`, as the library's table of objectives has them.
objective_traits <- function(params) {
  .Call(C_objective_traits, params_text(only_params(params, "objective")))
}

# The columns that no set names form one more.
constraints_text <- function(constraints, names) {
  if (!is.list(constraints) || !length(constraints)) return(unlist(constraints))
  sets <- lapply(constraints, column_numbers, names, "interaction_constraints")
  sets <- c(sets, list(setdiff(seq_along(names) - 1L, unlist(sets))))
  sets <- sets[lengths(sets) > 0L]
  paste0("[", vapply(sets, paste, "", collapse = ","), "]", collapse = ",")
}

# Directions that have names go by them, and leave the other columns free.
directions_by_position <- function(directions, names) {
  if (is.null(names(directions))) return(directions)
  columns <- column_numbers(names(directions), names, "monotone_constraints") + 1L
  if (anyDuplicated(columns)) fail("monotone_constraints names a column twice")
  replace(numeric(length(names)), columns, unlist(directions))
}

# The parameters of a run on `data`, as text.
run_text <- function(params, data) {
  constraints <- params[["interaction_constraints"]]
  params$interaction_constraints <- constraints_text(constraints, data$get_colnames())
  directions <- params[["monotone_constraints"]]
  params$monotone_constraints <- directions_by_position(directions, data$get_colnames())
  params_text(params)
}

# Those that a model records, in the form in which lgb.train() takes them.
model_params <- function(handle) {
  params <- jsonlite::fromJSON(.Call(C_model_params, handle), simplifyMatrix = FALSE)
  sets <- params[["interaction_constraints"]]
  if (is.list(sets)) params$interaction_constraints <- lapply(sets, function(set) unlist(set) + 1L)
  params
}

# What parsnip and mlr3 expect: silence, a seed from R's generator, and a share of the rows that
# takes effect by itself.
framework_params <- function(params) {
  shares <- only_params(params, paste0(c("", "pos_", "neg_"), "bagging_fraction"))
  defaults <- list(objective = "auto", verbosity = -1L)
  if (is.null(params[["seed"]])) defaults$seed <- sample.int(.Machine$integer.max, 1L)
  if (any(unlist(shares) < 1)) defaults$bagging_freq <- 1L
  merge_params(defaults, params)
}
