#' Quickwood: gradient-boosted trees on GPUs and CPUs
#'
#' Start with [lightgbm()] or [lgb.train()]. [quickwood_devices()] lists the GPUs.
#'
#' @section Conditions:
#' A failure in the library is an error of class `quickwood_error`, and of one of
#' `quickwood_error_argument`, `_memory`, `_file`, `_format`, `_device` and `_cluster`. What the
#' library has to say, as far as `verbose` admits it, is a message of class `quickwood_message`.
#'
#' @useDynLib quickwood, .registration = TRUE, .fixes = "C_"
#' @importFrom R6 R6Class
#' @importFrom stats predict
#' @importClassesFrom Matrix dgCMatrix dgRMatrix
#' @keywords internal
"_PACKAGE"

.datatable.aware <- TRUE

# R6 gives these to the methods that the mlr3 learners share.
utils::globalVariables(c("self", "private"))

once_loaded <- function(package, register) {
  setHook(packageEvent(package, "onLoad"), function(...) register())
  if (isNamespaceLoaded(package)) register()
}

.onLoad <- function(libname, pkgname) {
  once_loaded("parsnip", register_parsnip_engine)
  once_loaded("mlr3", register_mlr3_learners)
  setHook(packageEvent("lightgbm", "onLoad"), share_classes)
  share_classes()
}

`%||%` <- function(value, fallback) if (is.null(value)) fallback else value

signal_error <- function(status, text) {
  kind <- c("argument", "memory", "file", "format", "device", "cluster", "cancelled")[status]
  stop(errorCondition(text, class = c(paste0("quickwood_error_", kind), "quickwood_error")))
}

# The library counts rows and columns from 0, and R from 1.
counted_from_1 <- function(text) {
  outside_quotes <- '"[^"]*"(*SKIP)(*F)|\\b([Rr]ow|Column) \\K[0-9]+'
  found <- gregexpr(outside_quotes, text, perl = TRUE, useBytes = TRUE)
  regmatches(text, found) <- lapply(regmatches(text, found), function(numbers) {
    sprintf("%.0f", as.double(numbers) + 1)
  })
  Encoding(text) <- "UTF-8"
  text
}

# The C code calls these two. `status` is a qw_status and `level` a qw_log_level.
relay_error <- function(status, text) {
  signal_error(status, if (status == 1L) counted_from_1(text) else text)
}

relay_message <- function(level, text) {
  label <- c("Warning", "Info", "Debug")[level + 1L]
  condition <- simpleMessage(sprintf("[Quickwood] [%s] %s\n", label, text))
  class(condition) <- c("quickwood_message", class(condition))
  message(condition)
}

fail <- function(...) signal_error(1L, paste0(...))

# Evaluates `task`, and puts `context` before the messages of its errors.
in_context <- function(context, task) {
  withCallingHandlers(task, quickwood_error = function(condition) {
    condition$message <- paste0(context, ": ", conditionMessage(condition))
    stop(condition)
  })
}

# R does not see the library's memory, so objects that are garbage may still be holding it.
with_room <- function(allocate) {
  tryCatch(allocate(), quickwood_error_memory = function(condition) {
    gc()
    allocate()
  })
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)

is_whole <- function(x) {
  is.numeric(x) && !anyNA(x) && all(x == trunc(x) & abs(x) <= .Machine$integer.max)
}

as_count <- function(x, name, least = -Inf) {
  if (length(x) != 1L || !is_whole(x)) fail(name, " must be one whole number")
  if (x < least) fail(name, " must be at least ", least)
  as.integer(x)
}

as_flag <- function(x, name) {
  if (length(x) != 1L || is.na(as.logical(x))) fail(name, " must be TRUE or FALSE")
  as.logical(x)
}

as_path <- function(x, name) {
  if (!is_string(x)) fail(name, " must be the name of one file")
  path.expand(x)
}

as_positions <- function(x, n, name) {
  if (!is_whole(x) || any(x < 1 | x > n)) fail(name, " must hold whole numbers from 1 to ", n)
  as.integer(x)
}

check_class <- function(x, class, name) {
  if (!inherits(x, class)) fail(name, " must be an ", class, ", not a ", class(x)[1L])
  x
}

has_unique_names <- function(x) {
  length(names(x)) == length(x) && all(nzchar(names(x))) && !anyDuplicated(names(x))
}
