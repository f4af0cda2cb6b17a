# R's matrices and data frames in the form that qwr_table() reads.

table_kinds <- c(dense = 0L, by_row = 1L, by_column = 2L, columns = 3L)

# How qwr_table() is to describe a column.
column_kinds <- c(plain = 0L, text = 1L, boolean = 2L, time = 3L, duration = 4L)

# What qwr_find_columns() says of the feature that a column feeds: there is none; it held numbers;
# it can take times; it held dates, so that a bare number counts days, as in data.matrix(); it held
# durations, whose bare numbers have lost their unit; it held times around 1970, so that a small
# number could be either days or seconds.
feature_kinds <- c(
  unread = 0L, numbers = 1L, times = 2L, dates = 3L, durations = 4L, early_times = 5L
)

unit_seconds <- c(secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)

is_sparse <- function(data) isS4(data) && methods::is(data, "sparseMatrix")

check_table <- function(data) {
  if (!(is.matrix(data) || is.data.frame(data) || (isS4(data) && methods::is(data, "Matrix")))) {
    fail(
      "The data must be a matrix, a sparse matrix, a data frame or a file's name, not a ",
      class(data)[1L]
    )
  }
  data
}

as_doubles <- function(values) {
  if (inherits(values, "integer64")) .Call(C_int64_as_double, values) else as.double(values)
}

# No date lies beyond the year 9999, so larger numbers are seconds already. So are the midnights
# of the weeks around 1970.
most_days <- 3e6
could_be_days <- function(values) abs(values) < most_days & values %% unit_seconds[["days"]] != 0
days_as_seconds <- function(values) values * ifelse(could_be_days(values), unit_seconds[["days"]], 1)

# To train on, text gets its levels in the order of factor(), whose codes data.matrix() gives.
coded_column <- function(values, is_sorted) {
  if (is.factor(values)) {
    levels <- enc2utf8(levels(values))
    codes <- match(levels, levels[!is.na(levels)])[as.integer(values)]
    return(structure(codes - 1L, levels = levels[!is.na(levels)], ordered = is.ordered(values)))
  }
  text <- enc2utf8(as.character(values))
  levels <- unique(text[!is.na(text)])
  if (is_sorted) levels <- levels[order(levels, method = "shell")]
  structure(match(text, levels) - 1L, levels = levels, kind = column_kinds[["text"]])
}

# The seconds in a unit of a column of dates, times or durations, or else NULL.
seconds_in <- function(values) {
  if (inherits(values, "Date")) return(unit_seconds[["days"]])
  if (inherits(values, "difftime")) return(unit_seconds[[units(values)]])
  if (inherits(values, c("POSIXt", "ITime"))) 1
}

time_column <- function(seconds, is_duration = FALSE) {
  structure(seconds, kind = column_kinds[[if (is_duration) "duration" else "time"]])
}

number_column <- function(values, feature) {
  unit <- seconds_in(values)
  if (!is.null(unit)) {
    is_bare <- feature == feature_kinds[["numbers"]] && !inherits(values, "POSIXt")
    if (is_bare) return(as.double(values))
    return(time_column(as.double(values) * unit, inherits(values, c("difftime", "ITime"))))
  }
  if (is.logical(values)) return(structure(as.integer(values), kind = column_kinds[["boolean"]]))
  if (feature == feature_kinds[["dates"]]) return(time_column(days_as_seconds(as_doubles(values))))
  if (inherits(values, "integer64")) return(values)
  if (is.integer(values)) as.integer(values) else as.double(values)
}

is_readable <- function(values) {
  is_plain <- typeof(values) %in% c("double", "integer", "logical", "character")
  NCOL(values) == 1L && (is_plain || inherits(values, "POSIXlt"))
}

as_column <- function(values, name, feature, is_sorted) {
  if (is_readable(values)) {
    is_coded <- is.character(values) || is.factor(values)
    return(if (is_coded) coded_column(values, is_sorted) else number_column(values, feature))
  }
  if (feature == feature_kinds[["unread"]]) return(NULL)
  if (NCOL(values) != 1L) fail("Column '", name, "' holds several columns")
  fail("Column '", name, "' is of type ", typeof(values), ", not numbers, logicals or a factor")
}

frame_values <- function(data, features, is_sorted) {
  features <- rep_len(features %||% feature_kinds[["times"]], length(data))
  columns <- Map(as_column, as.list(data), names(data) %||% "", features, is_sorted)
  list(table_kinds[["columns"]], columns)
}

sparse_values <- function(data, is_date) {
  if (!inherits(data, c("dgRMatrix", "dgCMatrix"))) {
    for (form in c("dMatrix", "generalMatrix", "CsparseMatrix")) data <- methods::as(data, form)
  }
  is_by_row <- inherits(data, "dgRMatrix")
  if (any(is_date)) {
    is_day <- if (is_by_row) is_date[data@j + 1L] else rep(is_date, diff(data@p))
    data@x[is_day] <- days_as_seconds(data@x[is_day])
  }
  kind <- table_kinds[[if (is_by_row) "by_row" else "by_column"]]
  list(kind, data@x, data@p, if (is_by_row) data@j else data@i)
}

dense_values <- function(data, is_date) {
  if (inherits(data, "integer64")) data <- array(as_doubles(data), dim(data))
  data <- as.matrix(data)
  if (!is.numeric(data) && !is.logical(data)) {
    fail("A matrix must hold numbers or logicals, not ", typeof(data), ". Data frames take text")
  }
  if (!is.double(data)) storage.mode(data) <- "double"
  if (any(is_date)) data[, is_date] <- days_as_seconds(data[, is_date])
  list(table_kinds[["dense"]], data)
}

check_units <- function(data, features, names) {
  is_unclear <- features == feature_kinds[["durations"]]
  for (column in which(features == feature_kinds[["early_times"]])) {
    is_unclear[column] <- any(could_be_days(as_doubles(data[, column])), na.rm = TRUE)
  }
  if (any(is_unclear)) {
    column <- which(is_unclear)[1L]
    fail(
      "Column ", column, " ", sprintf("(%s) ", names[column]),
      "held times in training, and a matrix has no units. Pass a data frame, or train on numbers"
    )
  }
}

# cbind() leaves a matrix with empty or repeated names, which name nothing.
column_names <- function(data) {
  names <- colnames(data)
  if (is.data.frame(data) || (!anyNA(names) && all(nzchar(names)) && !anyDuplicated(names))) names
}

# `target` is what the columns will be matched to, as qwr_find_columns() takes it, or NULL. A model
# that 0.1.0 stored gives its features' names instead, and they all held numbers.
as_table <- function(data, target = NULL, names = column_names(data)) {
  is_frame <- is.data.frame(check_table(data))
  features <- if (is.character(target)) {
    ifelse(names %in% target | vapply(data, is_readable, NA), feature_kinds[["numbers"]], 0L)
  } else if (!is.null(target)) {
    .Call(C_find_columns, target, names, ncol(data), is_frame)
  }
  if (!is_frame) check_units(data, features, names)
  is_date <- features == feature_kinds[["dates"]]
  values <- if (is_frame) {
    frame_values(data, features, is_sorted = is.list(target) && is.null(target[[1L]]))
  } else if (is_sparse(data)) {
    sparse_values(data, is_date)
  } else {
    dense_values(data, is_date)
  }
  c(list(dim(data), names), values)
}
