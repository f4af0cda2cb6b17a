# The library's table of parameters as a ParamSet of paradox, for the mlr3 learners.

# These concern files, ranking and clusters, or are settled by the task and the predict type.
unused_groups <- c("io", "network", "predict")
unused_params <- c(
  "num_class", "pre_partition", "two_round", "header", "label_column", "weight_column",
  "group_column", "ignore_column", "precise_float_parser", "decimal_mark", "metric_freq",
  "is_provide_training_metric", "eval_at", "label_gain", "bagging_by_query", "refit_decay_rate",
  "lambdarank_truncation_level", "lambdarank_norm", "lambdarank_position_bias_regularization"
)

# From a range such as ">0 <=1". The library refuses a double that lies on an open end.
range_end <- function(range, sign, is_integer) {
  found <- regmatches(range, regexec(paste0(sign, "(=?)([-.0-9e]+)"), range))[[1L]]
  inward <- if (sign == ">") 1 else -1
  if (!length(found)) return(-inward * Inf)
  as.double(found[3L]) + if (is_integer && !nzchar(found[2L])) inward else 0
}

param_domain <- function(type, default, range, tags = "train") {
  if (type == "bool") return(paradox::p_lgl(default = default == "true", tags = tags))
  if (!type %in% c("int", "double")) return(paradox::p_uty(tags = tags))
  ends <- lapply(c(">", "<"), range_end, range = range, is_integer = type == "int")
  arguments <- c(ends, tags = list(tags), default = if (nzchar(default)) list(as.double(default)))
  do.call(if (type == "int") paradox::p_int else paradox::p_dbl, arguments)
}

learner_param_set <- function() {
  cells <- .Call(C_param_table)
  cells <- cells[, !cells[3L, ] %in% unused_groups & !cells[1L, ] %in% unused_params]
  domains <- stats::setNames(Map(param_domain, cells[4L, ], cells[5L, ], cells[6L, ]), cells[1L, ])
  domains$early_stopping_round <- NULL
  domains <- merge_params(domains, list(
    num_iterations = paradox::p_int(1L,
      default = 100L, tags = c("train", "hotstart", "internal_tuning"),
      aggr = function(counts) as.integer(ceiling(mean(unlist(counts)))),
      in_tune_fn = function(domain, param_vals) {
        if (is.null(param_vals$early_stopping_rounds)) {
          fail("Tuning num_iterations internally needs early_stopping_rounds")
        }
        as_count(domain$upper, "The upper end of num_iterations", least = 1L)
      },
      disable_in_tune = list(early_stopping_rounds = NULL)
    ),
    alpha = paradox::p_dbl(0, default = 0.9, tags = "train"),
    early_stopping_rounds = paradox::p_int(1L, tags = "train"),
    eval = paradox::p_uty(tags = "train"),
    callbacks = paradox::p_uty(tags = "train"),
    verbosity = paradox::p_int(default = -1L, tags = "train"),
    device_type = paradox::p_uty(tags = c("train", "predict")),
    num_threads = paradox::p_int(init = 1L, tags = c("train", "predict", "threads"))
  ))
  do.call(paradox::ps, domains)
}

# Making one takes a while, and every learner starts with a copy.
new_param_set <- function() {
  known$param_set <- known$param_set %||% learner_param_set()
  known$param_set$clone(deep = TRUE)
}
