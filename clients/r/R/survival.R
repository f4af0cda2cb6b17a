is_cox <- function(params) param_value(params, "objective") == "survival_cox"

# A matrix of each time's lower and upper bound. The status is 0 where the event came later, 1 where
# it was seen, 2 where it came earlier, and 3 where it came between two times.
time_bounds <- function(surv) {
  cells <- unclass(surv)
  type <- attr(surv, "type")
  if (!type %in% c("right", "left", "interval")) {
    fail("A Surv of type '", type, "' is not supported, only 'right', 'left' and 'interval'")
  }
  time <- cells[, 1L]
  status <- cells[, "status"]
  if (type == "left") status <- 2 - status
  bad <- which(is.na(time) | is.na(status) | time < 0 | (time == 0 & status %in% 1:2))[1L]
  if (!is.na(bad)) {
    fail(
      "Row ", bad, " has the time ", time[bad], " and the status ", cells[bad, "status"],
      ". Neither may be NA, no time may be negative, and events must come after 0"
    )
  }
  upper <- ifelse(status == 0, Inf, ifelse(status == 3, cells[, 2L], time))
  cbind(lower = unname(ifelse(status == 2, 0, time)), upper = unname(upper))
}

read_survival <- function(surv, params) {
  if (identical(params[["objective"]], "auto")) {
    params$objective <- if (attr(surv, "type") == "right") "survival_cox" else "survival_aft"
  }
  list(label = lgb.survival_label(surv, params[["objective"]]), params = params)
}

with_times <- function(params, type, times) {
  if ((type == "survival") == is.null(times)) fail("type = \"survival\" and times need each other")
  if (is.null(times)) return(params)
  if (!is.numeric(times) || !length(times)) fail("times must be one number or several")
  merge_params(params, list(survival_times = as.double(times)))
}

#' Survival models
#'
#' The objective `survival_cox` predicts hazard ratios, and `survival_aft` times. For both,
#' `predict(type = "survival")` gives curves. [lightgbm()] takes a `Surv` as its label. For
#' [lgb.Dataset()], `lgb.survival_label()` writes one as the objective wants it.
#'
#' @param surv A `survival::Surv` object. `survival_cox` takes times that are censored on the right,
#'   and `survival_aft` also those censored on the left or to an interval.
#' @param objective `"survival_cox"` or `"survival_aft"`.
#' @param model An `lgb.Booster` of `survival_cox`.
#' @return `lgb.survival_label()` gives the times, negated where they are censored, or for
#'   `survival_aft` a matrix of lower and upper bounds. `lgb.baseline_hazard()` gives a data frame
#'   of the training events' `time`, and the cumulative `hazard` by then of a row whose ratio is 1.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   lung <- survival::lung
#'   label <- survival::Surv(lung$time, lung$status)
#'   model <- lightgbm(lung[c("age", "sex", "ph.ecog")], label, nrounds = 20, verbose = -1)
#'   print(predict(model, head(lung), type = "survival", times = c(180, 365)))
#'   print(head(lgb.baseline_hazard(model)))
#'   head(lgb.survival_label(label, "survival_aft"))
#' }
#' @export
lgb.survival_label <- function(surv, objective) {
  bounds <- time_bounds(check_class(surv, "Surv", "surv"))
  objective <- if (is_string(objective)) param_value(list(objective = objective), "objective")
  if (identical(objective, "survival_aft")) return(bounds)
  if (!identical(objective, "survival_cox")) {
    fail("A Surv needs the objective survival_cox or survival_aft")
  }
  is_censored <- bounds[, "upper"] == Inf
  other <- which(!is_censored & bounds[, "lower"] != bounds[, "upper"])
  if (length(other)) {
    fail("Row ", other[1L], " is not censored on the right, so it needs the objective survival_aft")
  }
  unname(ifelse(is_censored, -bounds[, "lower"], bounds[, "lower"]))
}

#' @rdname lgb.survival_label
#' @export
lgb.baseline_hazard <- function(model) {
  model <- as_own_booster(model)
  steps <- .Call(C_model_baseline, model$get_handle(), c(0L, as.integer(model$best_iter)))
  data.frame(time = steps[, 1L], hazard = steps[, 2L])
}
