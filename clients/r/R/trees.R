node_columns <- list(
  tree_index = NA_integer_, depth = NA_integer_, split_index = NA_integer_,
  split_feature = NA_integer_, node_parent = NA_integer_, leaf_index = NA_integer_,
  leaf_parent = NA_integer_, split_gain = NA_real_, threshold = NA_real_,
  decision_type = NA_character_, default_left = NA_character_, internal_value = NA_real_,
  internal_count = NA_integer_, leaf_value = NA_real_, leaf_count = NA_integer_
)

# A dumped tree's nodes, depth first. It keeps a stack of its own, since trees may be very deep.
tree_nodes <- function(tree) {
  nodes <- vector("list", 2L * tree$num_leaves - 1L)
  waiting <- list(c(tree$tree_structure, depth = 0L))
  for (i in seq_along(nodes)) {
    node <- waiting[[1L]]
    waiting <- waiting[-1L]
    if (is.null(node[["split_index"]])) {
      node$leaf_index <- node[["leaf_index"]] %||% 0L
      node$leaf_parent <- node[["parent"]]
    } else {
      place <- list(depth = node$depth + 1L, parent = node$split_index)
      waiting <- c(list(c(node$left_child, place), c(node$right_child, place)), waiting)
      node$node_parent <- node[["parent"]]
    }
    node$tree_index <- tree$tree_index
    nodes[[i]] <- node[intersect(names(node), names(node_columns))]
  }
  nodes
}

#' List a model's nodes
#'
#' @inheritParams lgb.save
#' @param model An `lgb.Booster`.
#' @return A data table with a row for each node, depth first. All have `tree_index` and `depth`.
#'   Splits have `split_index`, `split_feature`, `node_parent`, `split_gain`, `threshold`,
#'   `decision_type`, `default_left`, `internal_value` and `internal_count`. Leaves have
#'   `leaf_index`, `leaf_parent`, `leaf_value` and `leaf_count`. Indices count from 0. If any split
#'   is categorical, `threshold` is text, with the codes that go left joined by `||`.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(quakes[-4], quakes$mag, nrounds = 2, verbose = -1)
#' head(lgb.model.dt.tree(model))
#' @export
lgb.model.dt.tree <- function(model, num_iteration = NULL, start_iteration = 1L) {
  model <- as_own_booster(model)
  dump <- jsonlite::parse_json(lgb.dump(model, num_iteration, start_iteration))
  nodes <- unlist(lapply(dump$tree_info, tree_nodes), recursive = FALSE)
  columns <- Map(function(name, absent) {
    unlist(c(list(absent[0L]), lapply(nodes, function(node) node[[name]] %||% absent)))
  }, names(node_columns), node_columns)
  columns$split_feature <- model$feature_names()[columns$split_feature + 1L]
  data.table::as.data.table(columns)
}

#' Measure the features' importance
#'
#' @param model An `lgb.Booster`.
#' @param percentage Whether each measure is given as a share of its total.
#' @return A data table of the features that are used, by falling gain. For each `Feature` it has
#'   its splits' total `Gain`, the rows that pass through them (`Cover`) and their number
#'   (`Frequency`).
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' lgb.importance(lightgbm(quakes[-4], quakes$mag, nrounds = 10, verbose = -1))
#' @export
lgb.importance <- function(model, percentage = TRUE) {
  nodes <- lgb.model.dt.tree(model)
  splits <- nodes[!is.na(nodes$split_index), ]
  measures <- cbind(
    Gain = splits$split_gain, Cover = splits$internal_count, Frequency = rep(1, nrow(splits))
  )
  totals <- rowsum(measures, splits$split_feature, reorder = FALSE)
  if (as_flag(percentage, "percentage")) totals <- proportions(totals, 2L)
  totals <- totals[order(-totals[, "Gain"]), , drop = FALSE]
  result <- data.table::data.table(Feature = as.character(rownames(totals)), totals)
  if (!percentage) result$Frequency <- as.integer(result$Frequency)
  result
}

# Walks up from the given leaves, one for each tree, crediting every step to its split's feature.
path_contributions <- function(nodes, leaves, n_classes) {
  at <- which(nodes$leaf_index == leaves[nodes$tree_index + 1L])
  steps <- integer()
  while (length(at <- at[!is.na(nodes$above[at])])) {
    steps <- c(steps, at)
    at <- nodes$above[at]
  }
  parents <- nodes$above[steps]
  changes <- matrix(0, length(steps), n_classes)
  cells <- cbind(seq_along(steps), nodes$tree_index[steps] %% n_classes + 1L)
  changes[cells] <- nodes$value[steps] - nodes$value[parents]
  colnames(changes) <- if (n_classes > 1L) paste("Class", 1:n_classes - 1L) else "Contribution"
  totals <- rowsum(changes, nodes$split_feature[parents])
  totals <- totals[order(-rowSums(abs(totals))), , drop = FALSE]
  data.table::data.table(Feature = as.character(rownames(totals)), totals)
}

#' Explain single predictions
#'
#' Follows a row through the trees, and credits each change in a node's value to the feature that
#' was split on. For SHAP values use `predict(type = "contrib")`. `lgb.interprete()` is an older
#' name of the same function.
#'
#' @inheritParams predict.lgb.Booster
#' @param model An `lgb.Booster`.
#' @param data A matrix, a sparse matrix or a data frame.
#' @param idxset The numbers of the rows to explain.
#' @return A data table for each row, largest effects first, with `Feature` and either
#'   `Contribution` or a column for each class.
#' @examples
#' \dontshow{setLGBMthreads(2)}
#' model <- lightgbm(quakes[-4], quakes$mag, nrounds = 10, verbose = -1)
#' lgb.interpret(model, quakes, 1:2)
#' @export
lgb.interpret <- function(model, data, idxset, num_iteration = NULL) {
  model <- as_own_booster(model)
  nodes <- as.list(lgb.model.dt.tree(model, num_iteration))
  nodes$value <- data.table::fcoalesce(nodes$leaf_value, nodes$internal_value)
  parent <- data.table::fcoalesce(nodes$leaf_parent, nodes$node_parent)
  nodes$above <- match(paste(nodes$tree_index, parent), paste(nodes$tree_index, nodes$split_index))
  nodes$above[is.na(parent)] <- NA
  rows <- data[as_positions(idxset, nrow(check_table(data)), "idxset"), , drop = FALSE]
  leaves <- model$predict(rows, num_iteration = num_iteration, predleaf = TRUE)
  lapply(seq_len(nrow(leaves)), function(row) {
    path_contributions(nodes, leaves[row, ], model$num_trees_per_iter())
  })
}

#' @rdname lgb.interpret
#' @export
lgb.interprete <- lgb.interpret
