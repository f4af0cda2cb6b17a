# Calls that must give the same with either package. test-lightgbm.R runs them with the data and
# shorthands of lightgbm-setting.R.

dim(train_set())
dimnames(train_set())
dimnames(lgb.Dataset(unname(x)))
dimnames(lgb.Dataset.construct(lgb.Dataset(unname(x), label = y)))
dim(lgb.Dataset(sparse))
dim(lgb.Dataset.construct(lgb.Dataset(csv())))
colnames(lgb.Dataset.construct(lgb.Dataset(csv(TRUE), list(header = TRUE))))
refused(train_set(colnames = "a")$construct()$dim())
withVisible(train_set())$visible
withVisible(lgb.Dataset.construct(train_set()))$visible
withVisible(set_field(train_set(), "weight", y[1:700]))$visible
withVisible(regressor())$visible
withVisible(lgb.save(regressor(), tempfile()))$visible
withVisible(lgb.dump(regressor()))$visible
get_field(train_set(), "label")
get_field(train_set()$construct(), "label")
get_field(train_set()$construct(), "weight")
refused(get_field(train_set(), "x"))
get_field(train_set(y2), "label")
get_field(train_set(y2)$construct(), "label")
get_field(train_set(group = c(300, 400))$construct(), "group")
get_field(train_set(group = c(300, 400)), "group")
get_field(train_set(init_score = y[1:700])$construct(), "init_score")
get_field(train_set(y3, init_score = x[1:700, 1:3])$construct(), "init_score")
get_field(train_set(weight = rep(1, 700))$construct(), "weight")
get_field(train_set(y > 5)$construct(), "label")
get_field(lgb.Dataset(x, label = as.character(y2))$construct(), "label")
get_field(lgb.Dataset(x, label = as.list(y2))$construct(), "label")
train_set()$get_params()
lgb.Dataset(x, list(max_bin = 10, learning_rate = 1))$get_params()
{
  data <- train_set()
  lgb.train(params(max_bin = 10), data, 1)
  data$get_params()
}
train_set()$construct()$get_feature_num_bin(1)
train_set()$construct()$get_feature_num_bin("depth")
train_set()$update_params(list(max_bin = 7))$construct()$get_feature_num_bin(1)
dim(lgb.slice.Dataset(train_set(), 1:10)$construct())
{
  data <- train_set()
  refused(dimnames(data) <- NULL)
}
{
  data <- train_set()
  refused(rownames(data) <- 1:700)
}
dim(lgb.Dataset.create.valid(train_set(), x, y)$construct())
colnames(lgb.Dataset.create.valid(train_set(colnames = letters[1:4]), unname(x), y))
lgb.Dataset.create.valid(lgb.Dataset(x, list(max_bin = 9)), x, y)$get_params()
{
  file <- tempfile()
  lgb.Dataset.save(train_set(), file)
  predict(lgb.train(params(), lgb.Dataset(file), 3), x)
}
predict(lgb.train(params(), train_set(categorical_feature = "stations"), 3), x)
predict(lgb.train(params(), train_set(categorical_feature = 4), 3), x)
refused(predict(lgb.train(params(), train_set(categorical_feature = list(4)), 3), x))
refused(predict(lgb.train(params(), train_set(categorical_feature = list("stations")), 3), x))
predict(lgb.train(params(categorical_feature = 3), train_set(), 3), x)
refused(predict(lgb.train(params(categorical_feature = "stations"), train_set(), 3), x))
predict(lgb.train(params(), lgb.Dataset(x, list(categorical_feature = 3), label = y), 3), x)
predict(lgb.train(params(), train_set(categorical_feature = character()), 3), x)
predict(lgb.train(params(), lgb.Dataset(sparse, label = y), 3), x)
predict(lgb.train(params(), lgb.Dataset(round(x), label = y), 3), x)
results(regressor())
results(lgb.train(params(), train_set(), 3, list(v = valid_set())))
results(lgb.train(params(), train_set(), 3, list(v = valid_set()), record = FALSE))
{
  data <- train_set()
  results(lgb.train(params(), data, 3, list(t = data)))
}
{
  data <- train_set()
  results(lgb.train(params(), data, 3, list(v = valid_set(), t = data)))
}
results(lgb.train(params(), train_set(), 3, list(v = valid_set()), eval = "l1"))
results(lgb.train(params(metric = "l2"), train_set(), 3, list(v = valid_set()), eval = "l1"))
results(lgb.train(params(), train_set(), 3, list(v = valid_set()), eval = mean_score))
results(lgb.train(params(metric = "None"), train_set(), 3, list(v = valid_set()),
  eval = mean_score))
results(lgb.train(params(), train_set(), 3, list(v = valid_set()), eval = list(mean_score, "l1")))
results(lgb.train(params(metric = "None"), train_set(), 3, list(v = valid_set()), eval = "l1"))
results(lgb.train(params(metric = list("l1", "rmse")), train_set(), 3, list(v = valid_set())))
results(lgb.train(params(metric = "l1,rmse"), train_set(), 3, list(v = valid_set())))
results(lgb.train(params(metric = ""), train_set(), 3, list(v = valid_set())))
refused(results(lgb.train(params(metric = NA), train_set(), 3, list(v = valid_set()))))
results(lgb.train(params(objective = "binary"), train_set(y2), 3, list(v = valid_set(y2)),
  eval = mean_score))
results(lgb.train(params(objective = "multiclass", num_class = 3), train_set(y3), 3,
  list(v = valid_set(y3)), eval = function(p, d) list(name = "a", value = p[2],
  higher_better = TRUE)))
results(lgb.train(params(objective = NULL), train_set(), 3, list(v = valid_set()),
  obj = squared_error, eval = mean_score))
results(lgb.train(params(objective = squared_error, metric = "l2"), train_set(), 3,
  list(v = valid_set())))
predict(lgb.train(params(), train_set(), 3, obj = squared_error), x)
predict(lgb.train(params(), train_set(), 3, obj = "l1"), x)
predict(lgb.train(params(objective = NULL), train_set(), 3, obj = "l1"), x)
lgb.train(params(objective = NULL), train_set(), 3)$num_iter()
results(lgb.train(params(learning_rate = 1), train_set(), 50, list(v = valid_set()),
  early_stopping_rounds = 2))
lgb.train(params(learning_rate = 1), train_set(), 50, list(v = valid_set()),
  early_stopping_rounds = 2)$current_iter() + 0
lgb.train(params(learning_rate = 1, early_stopping = 2), train_set(), 50, list(v = valid_set()),
  early_stopping_rounds = 9)$current_iter() + 0
refused(lgb.train(params(), train_set(), 5, early_stopping_rounds = 2)$num_iter())
lgb.train(params(), train_set(), 5, list(v = valid_set()), early_stopping_rounds = 0)$best_iter
lgb.train(params(), train_set(), 5, list(v = valid_set()), early_stopping_rounds = -1)$best_iter
lgb.train(params(learning_rate = 1, metric = c("l2", "l1"), first_metric_only = TRUE), train_set(),
  50, list(v = valid_set()), early_stopping_rounds = 2)$num_iter()
lgb.train(params(boosting = "dart"), train_set(), 5, list(v = valid_set()),
  early_stopping_rounds = 2)$num_iter()
lgb.train(params(n_estimators = 2), train_set(), 5)$num_iter()
refused(lgb.train(params(), train_set(), 0))
refused(lgb.train(params(), train_set(), 2.5)$num_iter())
refused(lgb.train(params(), x, 1))
refused(lgb.train(params(), train_set(), 1, list(valid_set())))
refused(lgb.train(params(), train_set(), 1, valid_set()))
lgb.train(params(), train_set(), 1, NULL)$num_iter()
lgb.train(params(), train_set(), 1, callbacks = NULL)$num_iter()
lgb.train(params(), train_set(), 1, verbose = FALSE)$num_iter()
lgb.train(params(), train_set(), 1, list(v = valid_set()), eval_freq = 0)$num_iter()
lgb.train(params(), train_set(), 9,
  callbacks = list(function(env) env$met_early_stop <- env$iteration == 2))$num_iter()
{
  seen <- NULL
  noting <- function(n, ...) structure(function(env) seen <<- c(seen, n), ...)
  lgb.train(params(), train_set(), 1, callbacks = list(noting(1), noting(2,
    is_pre_iteration = TRUE), noting(3, name = "cb_early_stop")))
  seen
}
{
  seen <- 0
  lgb.train(params(), train_set(), 2, callbacks = list(function(env,
    finalize = FALSE) seen <<- seen + finalize))
  seen
}
results(lgb.train(params(), train_set(), 3, list(v = valid_set()), reset_data = TRUE))
is.null(lgb.train(params(), train_set(), 1, serializable = FALSE)$raw)
class(regressor()$raw)
regressor()$data_processor
predict(regressor(monotone_constraints = c(0, 0, 0, -1)), x)
predict(regressor(interaction_constraints = list(c("lat", "long"), c("depth", "stations"))), x)
predict(regressor(interaction_constraints = list(1:2, 3)), x)
regressor(nonsense = 1)$num_iter()
predict(regressor(max_bin_by_feature = c(3, 3, 3, 3)), x)
predict(regressor(feature_contri = list(1, 1, 1, 0)), x)
predict(regressor(linear_tree = TRUE), x)
regressor(max_depth = NULL, min_data_in_leaf = 1e+05)$num_iter()
regressor(boost_from_average = "FALSE")$num_iter()
regressor(max_depth = 2, seed = 3e+09)$num_iter()
regressor(objective = factor("l1"))$num_iter()
refused(regressor(num_leaves = 7.5)$num_iter())
results(lgb.train(params(objective = "lambdarank", eval_at = c(1, 3)), train_set(y3,
  group = rep(10, 70)), 2, list(v = valid_set(y3, group = rep(10, 30)))))
results(lgb.cv(params(), train_set(), 3, folds = halves))
results(lgb.cv(params(), train_set(), 3, folds = halves, showsd = FALSE))
results(lgb.cv(params(), train_set(), 3, folds = halves, eval_train_metric = TRUE))
results(lgb.cv(params(), train_set(), 3, folds = halves, eval = mean_score))
results(lgb.cv(params(objective = squared_error), train_set(), 3, folds = halves, eval = "l1"))
results(lgb.cv(params(learning_rate = 1), train_set(), 30, folds = halves,
  early_stopping_rounds = 2))
results(lgb.cv(params(), train_set(), 3, folds = list(1:100, 50:200)))
results(lgb.cv(params(), train_set(weight = y[1:700], init_score = y[1:700]/2), 3, folds = halves))
lapply(lgb.cv(params(), train_set(), 1)$boosters, names)
names(lgb.cv(params(), train_set(), 1, folds = list(a = 1:9, b = 10:90))$boosters)
refused(lgb.cv(params(), train_set(), 1, nfold = 1))
refused(lgb.cv(params(), x, 1))
lgb.cv(params(), train_set(), 2, reset_data = TRUE)$boosters[[1]]$booster$num_iter()
length(lgb.cv(params(objective = "lambdarank"), train_set(y3, group = rep(10, 70)), 2)$boosters)
{
  set.seed(1)
  results(lgb.cv(params(), train_set(), 2, stratified = FALSE))
}
results(lgb.cv(params(objective = "lambdarank", eval_at = 1), train_set(y3, group = rep(10, 70)),
  2, folds = list(list(fold = 1:350, group = 1:35), list(fold = 351:700, group = 36:70))))
predict(direct(x, y), x)
predict(direct(x, y2), x)
predict(direct(x, factor(y2)), x)
predict(direct(x, factor(y2)), x, type = "class")
predict(direct(x, factor(y3)), x)
predict(direct(x, factor(y3)), x, type = "raw")
predict(direct(x, factor(y3)), x, type = "class")
predict(direct(x, letters[y3 + 1]), x, type = "class")
predict(direct(x, factor(y3, ordered = TRUE)), x, type = "class")
predict(direct(x, factor(y3)), x, type = "contrib")
predict(direct(x, factor(y3)), x[1, , drop = FALSE])
refused(predict(direct(x, y3, objective = "multiclass"), x))
predict(direct(x, y3, objective = "multiclass", params = list(num_class = 3)), x, type = "class")
predict(direct(x, factor(y3), objective = "multiclassova"), x)
predict(direct(x, factor(y3), params = list(num_class = 5)), x)
refused(predict(direct(x, factor(y3), objective = "regression"), x))
predict(direct(x, y, weights = y), x)
predict(direct(x, y, init_score = y/2), x)
predict(direct(train_set()), x)
predict(direct(csv()), x)
predict(direct(sparse, y), sparse)
predict(direct(x, y, categorical_feature = "stations"), x)
lgb.importance(direct(x, y, colnames = letters[1:4]))
results(direct(x, y))
results(direct(x, y, valids = list(v = valid_set())))
results(lightgbm(x, y, nrounds = 2, num_threads = 1, verbose = 1))
results(lightgbm(x, y, nrounds = 2, num_threads = 1, verbose = 0))
results(direct(x, y, eval = "l1"))
refused(direct(x, y, early_stopping_rounds = 2)$num_iter())
direct(x, factor(y3))$data_processor$factor_levels
refused(predict(direct(x, y, objective = squared_error), x))
refused(predict(regressor(), x[1, ]))
refused(predict(regressor(), x[, 1:3]))
predict(regressor(), unname(x)[, 1:3], params = list(predict_disable_shape_check = TRUE))
predict(regressor(), `rownames<-`(x, 1:1000))
predict(regressor(), sparse)
predict(regressor(), as(sparse, "RsparseMatrix"))
predict(regressor(), as(sparse[1, , drop = FALSE], "sparseVector"))
predict(regressor(), x, type = "leaf")
predict(regressor(n = 1), x, type = "leaf")
predict(regressor(), x[1, , drop = FALSE], type = "leaf")
predict(regressor(), x, type = "contrib")
predict(multiclass(), x, type = "contrib")
predict(regressor(), sparse, type = "contrib")
predict(regressor(), as(sparse, "RsparseMatrix"), type = "contrib")
predict(regressor(), as(sparse[1, , drop = FALSE], "sparseVector"), type = "contrib")
predict(regressor(), `rownames<-`(sparse, 1:1000), type = "contrib")
predict(binary(), x, type = "class")
predict(multiclass(), x, type = "class")
predict(regressor(), x, type = "class")
predict(regressor(objective = "cross_entropy", label = y2), x, type = "class")
predict(regressor(), x, start_iteration = 1)
predict(regressor(), x, start_iteration = 9)
predict(regressor(), x, num_iteration = 0)
predict(regressor(), x, num_iteration = 99)
predict(regressor(), x, start_iteration = -1, num_iteration = -1)
predict(regressor(), csv())
predict(regressor(), csv(TRUE), header = TRUE)
predict(multiclass(), csv())
predict(regressor(), csv(), type = "leaf")
refused(predict(regressor(), x, reshape = TRUE))
refused(predict(regressor(), x, rawscore = TRUE))
refused(predict(regressor(), train_set()))
predict(regressor(), x > 0)
predict(binary(), x, params = list(pred_early_stop = TRUE, pred_early_stop_freq = 1,
  pred_early_stop_margin = 0.1))
lgb.train(NULL, train_set(), 1)$num_iter()
{
  model <- regressor()
  lgb.configure_fast_predict(model, type = "raw", num_iteration = 1)
  list(predict(model, x[1, , drop = FALSE], type = "raw", num_iteration = 1), predict(model, x[1, ,
    drop = FALSE]))
}
withVisible(lgb.configure_fast_predict(regressor(), csr = TRUE))$visible
{
  file <- tempfile()
  lgb.save(binary(), file)
  model <- lgb.load(file)
  list(model$params[c("objective", "num_leaves", "metric", "learning_rate", "boost_from_average")],
    predict(model, x, type = "class"))
}
{
  file <- tempfile()
  lgb.save(lgb.train(params(), train_set(categorical_feature = 4), 1), file)
  lgb.load(file)$params["categorical_feature"]
}
refused(lgb.load())
refused(lgb.load("nope"))
{
  file <- tempfile()
  lgb.save(regressor(), file)
  lgb.load(file, binary()$raw)$params$objective
}
refused(lgb.load(model_str = strsplit(regressor()$save_model_to_string(), "\n")[[1]])$num_iter())
{
  file <- tempfile()
  lgb.save(regressor(), file, 1, 2)
  predict(lgb.load(file), x)
}
length(jsonlite::parse_json(lgb.dump(regressor(), 2, 3))$tree_info)
names(jsonlite::parse_json(regressor()$dump_model(feature_importance_type = 1))$feature_importances)
lgb.importance(regressor())
lgb.importance(regressor(), FALSE)
lgb.importance(regressor(min_data_in_leaf = 10000))
lgb.model.dt.tree(regressor())
lgb.model.dt.tree(lgb.train(params(), train_set(categorical_feature = 4), 2))
lgb.model.dt.tree(regressor(linear_tree = TRUE))
lgb.interprete(regressor(), x, 1:2)
lgb.interprete(regressor(), x, 1, 1)
{
  pdf(NULL)
  withVisible(lgb.plot.importance(lgb.importance(regressor()), 1, "Cover"))
}
{
  pdf(NULL)
  withVisible(lgb.plot.interpretation(lgb.interprete(multiclass(), x, 1)[[1]], 2, 2))
}
lgb.plot.importance(lgb.importance(regressor()), measure = "G")
lgb.plot.importance(lgb.importance(regressor()), top_n = NULL)
lgb.get.eval.result(lgb.train(params(), train_set(), 3, list(v = valid_set())), "v", "l2", c(3, 1))
lgb.get.eval.result(lgb.train(params(), train_set(free_raw_data = FALSE), 2,
  list(v = valid_set(free_raw_data = FALSE)), init_model = regressor()), "v", "l2")
lgb.get.eval.result(lgb.train(params(), train_set(free_raw_data = FALSE), 2,
  list(v = valid_set(free_raw_data = FALSE)), init_model = regressor()), "v", "l2", 4)
lgb.convert_with_rules(iris)
lgb.convert_with_rules(data.frame(a = c("z", "b", "c"), b = "u"), list(a = c(z = 5, b = 7)))
refused(lgb.convert_with_rules(x))
lgb.convert_with_rules(data.frame(a = c(1, 2)), list(a = c(`1` = 5)))
{
  model <- regressor()
  lgb.drop_serialized(model)
  a <- is.null(model$raw)
  lgb.make_serializable(model)
  c(a, is.raw(model$raw))
}
predict(unserialize(serialize(regressor(), NULL)), x)
refused(lgb.restore_handle(unserialize(serialize(lgb.drop_serialized(regressor()), NULL))))
unserialize(serialize(regressor(), NULL))$check_null_handle()
{
  model <- regressor()
  model$update()
  model$update(fobj = squared_error)
  model$current_iter() + 0
}
{
  model <- regressor()
  model$rollback_one_iter()
  predict(model, x)
}
{
  model <- regressor()
  model$reset_parameter(list(learning_rate = 1))
  model$update()
  list(model$params$learning_rate, predict(model, x))
}
c(regressor()$lower_bound(), regressor()$upper_bound())
c(multiclass()$num_trees(), multiclass()$num_trees_per_iter())
regressor()$eval_valid()
regressor()$predict(x, predleaf = TRUE, rawscore = TRUE)
regressor()$predict(x, predleaf = TRUE, predcontrib = TRUE)
regressor()$to_predictor()$predict(x)
regressor()$to_predictor()$current_iter() + 0
class(regressor()$save_model_to_string(as_char = FALSE))
