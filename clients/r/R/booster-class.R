as_utf8 <- function(bytes) {
  text <- rawToChar(bytes)
  Encoding(text) <- "UTF-8"
  text
}

as_importance <- function(type) as_positions(type + 1L, 2L, "feature_importance_type + 1") - 1L

custom_result <- function(result, data_name) {
  is_sound <- is.list(result) && is_string(result[["name"]]) && length(result[["value"]]) == 1L &&
    (is.numeric(result[["value"]]) || is.na(result[["value"]])) &&
    length(result[["higher_better"]]) == 1L
  if (!is_sound) fail("A custom metric must give a list of one name, value and higher_better")
  list(
    data_name = data_name, name = result[["name"]], value = result[["value"]],
    higher_better = as_flag(result[["higher_better"]], "higher_better")
  )
}

# A model, and its trainer for as long as it can be trained further. `raw` is the model's text,
# which is what survives saveRDS().
Booster <- R6::R6Class("lgb.Booster",
  cloneable = FALSE,
  public = list(
    best_iter = -1L, best_score = NA_real_, params = list(), record_evals = list(),
    data_processor = NULL, label_names = NULL, raw = NULL, device = NULL,
    initialize = function(params = list(), train_set = NULL, modelfile = NULL, model_str = NULL,
                          init_model = NULL, handle = NULL) {
      claim(self)
      if (!is.null(handle)) {
        private$model <- handle
        self$params <- params
        return(private$take_classes())
      }
      if (!is.null(train_set)) return(private$start(main_names(params), train_set, init_model))
      if (is_string(model_str)) model_str <- charToRaw(enc2utf8(model_str))
      if (is.null(modelfile) && !is.raw(model_str)) {
        fail("Give a file's name, or a model's text as a string or raw vector")
      }
      source <- if (is.null(modelfile)) model_str else as_path(modelfile, "filename")
      private$model <- .Call(C_model_load, source)
      self$params <- model_params(private$model)
      private$take_classes()
    },
    set_train_data_name = function(name) {
      names(private$sets)[1L] <- name
      invisible(self)
    },
    add_valid = function(data, name) {
      if (!is_string(name)) fail("name must be one string")
      data <- as_dataset(data, "data")
      private$use(data, is_validation = TRUE)
      private$sets <- c(private$sets, stats::setNames(list(data), name))
      invisible(self)
    },
    reset_parameter = function(params) {
      params <- main_names(params)
      trainer <- private$training()
      .Call(C_trainer_set_params, trainer, run_text(params, private$sets[[1L]]))
      self$params <- merge_params(self$params, params)
      invisible(self)
    },
    update = function(train_set = NULL, fobj = NULL) {
      private$training()
      if (!is.null(train_set)) train_set <- as_dataset(train_set, "train_set")
      if (!is.null(train_set) && !identical(train_set, private$sets[[1L]])) {
        private$use(train_set, is_validation = FALSE)
        private$sets[[1L]] <- train_set
      }
      slopes <- if (!is.null(fobj)) private$derivatives(fobj)
      .Call(C_trainer_update, private$training(), slopes$grad, slopes$hess)
      self$changed()
    },
    rollback_one_iter = function() {
      .Call(C_trainer_rollback, private$training())
      self$changed()
    },
    current_iter = function() private$describe()$n_rounds,
    num_iter = function() self$current_iter(),
    num_trees_per_iter = function() private$describe()$n_trees_per_round,
    num_trees = function() self$num_iter() * self$num_trees_per_iter(),
    feature_names = function() .Call(C_model_names, self$get_handle()),
    lower_bound = function() .Call(C_model_bounds, self$get_handle())[1L],
    upper_bound = function() .Call(C_model_bounds, self$get_handle())[2L],
    eval = function(data, name, feval = NULL) {
      data <- as_dataset(data, "data")
      set <- Position(function(known) identical(known, data), private$sets)
      if (is.na(set)) {
        self$add_valid(data, name)
        set <- length(private$sets)
      }
      private$evaluate(set, feval, name)
    },
    eval_train = function(feval = NULL) private$evaluate(1L, feval),
    eval_valid = function(feval = NULL) {
      Reduce(c, lapply(seq_along(private$sets)[-1L], private$evaluate, feval), list())
    },
    save_model = function(filename, num_iteration = NULL, feature_importance_type = 0L,
                          start_iteration = 1L) {
      .Call(
        C_model_save, self$get_handle(), private$saved_rounds(start_iteration, num_iteration),
        as_importance(feature_importance_type), as_path(filename, "filename")
      )
      invisible(self)
    },
    save_model_to_string = function(num_iteration = NULL, feature_importance_type = 0L,
                                    as_char = TRUE, start_iteration = 1L) {
      bytes <- private$bytes(start_iteration, num_iteration, feature_importance_type, FALSE)
      if (as_char) as_utf8(bytes) else bytes
    },
    dump_model = function(num_iteration = NULL, feature_importance_type = 0L,
                          start_iteration = 1L) {
      as_utf8(private$bytes(start_iteration, num_iteration, feature_importance_type, TRUE))
    },
    predict = function(data, start_iteration = NULL, num_iteration = NULL, rawscore = FALSE,
                       predleaf = FALSE, predcontrib = FALSE, header = FALSE, params = list(),
                       init_score = NULL, predinteraction = FALSE, background = NULL) {
      kind <- prediction_kind(rawscore, predleaf, predcontrib)
      if (predinteraction) kind <- "interaction"
      request <- private$request(kind, start_iteration, num_iteration, params)
      if (!is.null(background)) {
        if (request$kind != "contrib") fail("background is for type = \"contrib\"")
        request$kind <- "interventional"
      }
      if (identical(request, private$fast$request) && .Call(C_is_live, private$fast$predictor)) {
        predictor <- private$fast$predictor
      } else {
        predictor <- do.call(new_predictor, c(list(self$get_handle()), request))
        on.exit(.Call(C_release, predictor))
      }
      start <- starting_scores(init_score, data, request$kind, private$describe())
      target <- list(predictor, private$model, NULL, NULL)
      if (!is.null(background)) add_background(predictor, background, target)
      if (is_string(data)) return(predict_file(predictor, data, header, request))
      if (request$kind %in% c("contrib", "interventional") && is_sparse(data)) {
        return(sparse_contributions(predictor, data, private$describe(), target))
      }
      table <- as_table(data, target)
      by_row(with_room(function() .Call(C_predict_from, predictor, table, start)), request$kind)
    },
    configure_fast_predict = function(csr = FALSE, start_iteration = NULL, num_iteration = NULL,
                                      rawscore = FALSE, predleaf = FALSE, predcontrib = FALSE,
                                      params = list()) {
      as_flag(csr, "csr")
      kind <- prediction_kind(rawscore, predleaf, predcontrib)
      request <- private$request(kind, start_iteration, num_iteration, params)
      predictor <- do.call(new_predictor, c(list(self$get_handle()), request))
      private$fast <- list(request = request, predictor = predictor)
      invisible(self)
    },
    to_predictor = function() self,
    get_trainer = function() private$training(),
    set_names = function() names(private$sets),
    changed = function() {
      self$best_iter <- -1L
      self$best_score <- NA_real_
      if (!is.null(self$raw)) self$drop_raw()$save_raw()
      invisible(self)
    },
    free_training = function() {
      .Call(C_release, private$trainer)
      private$sets <- list()
      private$base <- NULL
      invisible(self)
    },
    save_raw = function() {
      self$raw <- self$raw %||% private$bytes(1L, -1L, 0L, FALSE)
      invisible(self)
    },
    drop_raw = function() {
      self$restore_handle()
      self$raw <- NULL
      invisible(self)
    },
    check_null_handle = function() !.Call(C_is_live, private$model),
    restore_handle = function() {
      if (self$check_null_handle()) {
        if (is.null(self$raw)) {
          fail("The model was saved without its trees. Call lgb.make_serializable() before saving")
        }
        private$model <- .Call(C_model_load, self$raw)
      }
      invisible(self)
    },
    get_handle = function() {
      self$restore_handle()
      private$model
    }
  ),
  private = list(
    model = NULL, trainer = NULL, base = NULL, sets = list(), fast = NULL,
    start = function(params, train_set, init_model) {
      train_set <- as_dataset(train_set, "train_set")
      private$sets <- list(training = train_set)
      private$base <- if (!is.null(init_model)) init_model$get_handle()
      on.exit(train_set$release_scores())
      rows <- train_set$suit(params, private$base)$scored_handle(params, private$base)
      self$params <- merge_params(train_set$training_params(), params)
      text <- run_text(self$params, train_set)
      private$trainer <- with_room(function() .Call(C_trainer_create, rows, text, private$base))
      private$model <- .Call(C_trainer_model, private$trainer)
      self$device <- .Call(C_trainer_device, private$trainer)
      self$label_names <- train_set$label_names()
      private$take_classes()
      if (!is.null(init_model)) {
        private$take_objective()
        self$data_processor <- init_model$data_processor %||% self$data_processor
      }
    },
    take_objective = function() {
      settled <- only_params(model_params(private$model), c("objective", "num_class"))
      self$params <- merge_params(settled, self$params)
    },
    # The classes that a file's labels or another client named also settle the objective.
    take_classes = function() {
      classes <- model_classes(private$model)
      if (is.null(classes)) return()
      self$data_processor <- list(factor_levels = classes)
      private$take_objective()
    },
    training = function() {
      if (!.Call(C_is_live, private$trainer)) {
        fail("This model has no training data. To train it further, give it as init_model")
      }
      private$trainer
    },
    use = function(data, is_validation) {
      trainer <- private$training()
      on.exit(data$release_scores())
      rows <- data$handle_beside(private$sets[[1L]], self$params, private$base)
      .Call(C_trainer_use, trainer, rows, is_validation)
    },
    describe = function() .Call(C_model_describe, self$get_handle()),
    scores = function(set) {
      length <- as.double(nrow(private$sets[[set]])) * self$num_trees_per_iter()
      .Call(C_trainer_scores, private$training(), set - 1L, length)
    },
    derivatives = function(objective) {
      if (!is.function(objective)) fail("A custom objective must be a function")
      if (!identical(self$params[["objective"]], "custom")) {
        self$reset_parameter(list(objective = "custom"))
      }
      slopes <- objective(private$scores(1L), private$sets[[1L]])
      if (!is.list(slopes) || !is.numeric(slopes[["grad"]]) || !is.numeric(slopes[["hess"]])) {
        fail("A custom objective must give a list of the numeric vectors grad and hess")
      }
      lapply(slopes[c("grad", "hess")], as.double)
    },
    evaluate = function(set, feval, data_name = names(private$sets)[set]) {
      metrics <- .Call(C_trainer_evaluate, private$training(), set - 1L)
      results <- .mapply(function(...) list(data_name = data_name, ...), metrics, NULL)
      for (metric in c(feval)) {
        result <- metric(private$scores(set), private$sets[[set]])
        results <- c(results, list(custom_result(result, data_name)))
      }
      names <- make.unique(as.character(result_member(results, "name")), "_")
      for (i in seq_along(results)) results[[i]]$name <- names[i]
      results
    },
    rounds = function(n_skipped, count) {
      c(max(n_skipped, 0L), as_count(count %||% self$best_iter, "num_iteration"))
    },
    saved_rounds = function(first, count) {
      private$rounds(as_count(first, "start_iteration") - 1L, count)
    },
    request = function(kind, n_skipped, count, params) {
      params <- main_names(params)
      n_skipped <- n_skipped %||% params[["start_iteration_predict"]] %||% 0L
      count <- count %||% params[["num_iteration_predict"]]
      rounds <- private$rounds(as_count(n_skipped, "start_iteration"), count)
      list(kind = chosen_type(kind, params), rounds = rounds, params = params)
    },
    bytes = function(first, count, importance, as_json) {
      rounds <- private$saved_rounds(first, count)
      .Call(C_model_bytes, self$get_handle(), rounds, as_importance(importance), as_json)
    }
  )
)
