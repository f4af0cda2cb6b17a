# Whose object is it? LightGBM's package has classes of the same names, and an object that saveRDS()
# stored brings the methods of the version that made it.

is_ours <- function(x) {
  is.environment(x) && is.environment(x$.__enclos_env__) &&
    identical(topenv(x$.__enclos_env__), topenv())
}

# Puts our class before LightGBM's, in place: lgb.Booster gets quickwood.Booster.
claim <- function(x) {
  class(x) <- union(sub("^lgb", "quickwood", class(x)[1L]), class(x))
  x
}

as_booster <- function(x, name = "model") {
  if (is_ours(check_class(x, "lgb.Booster", name))) claim(x) else x
}

# A stored model whose predict() lacks some `arguments` gets a stand-in with the same trees.
predicting_with <- function(x, arguments) {
  if (all(arguments %in% names(formals(as_booster(x)$predict)))) return(x)
  model <- Booster$new(x$params, handle = x$get_handle())
  model$best_iter <- x$best_iter
  model
}

# LightGBM's models come over as text.
as_own_booster <- function(x, name = "model") {
  if (is_ours(as_booster(x, name))) return(x)
  x$restore_handle()
  model <- Booster$new(model_str = x$save_model_to_string(-1L))
  model$best_iter <- x$best_iter
  model
}

as_dataset <- function(x, name = "dataset") {
  if (!is_ours(check_class(x, "lgb.Dataset", name))) {
    fail(name, " was made by LightGBM's package. Make it with quickwood::lgb.Dataset()")
  }
  scope <- x$.__enclos_env__
  if (!all(names(Dataset$public_methods) %in% names(scope$self))) renew_dataset(claim(x), scope)
  scope$self
}

# Moves a stored Dataset's state into a new one, on which its own methods then act too.
renew_dataset <- function(stored, scope) {
  renewed <- Dataset$new(matrix(0))$.__enclos_env__
  state <- mget(intersect(names(scope$private), names(Dataset$private_fields)), scope$private)
  if (!is.null(state$reference)) state$reference <- as_dataset(state$reference)
  list2env(state, renewed$private)
  scope$self <- renewed$self
  scope$private <- renewed$private
}

shared_methods <- list(
  lgb.Booster = c("predict", "print", "summary"),
  lgb.Dataset = c("dim", "dimnames", "dimnames<-")
)

# A stored object may have only the class that both packages use, so its methods ask who owns it.
method_by_owner <- function(name) {
  force(name)
  function(...) {
    first <- c(which(...names() %in% c("x", "object")), which(!nzchar(...names())), 1L)[1L]
    is_theirs <- !is_ours(...elt(first)) && isNamespaceLoaded("lightgbm")
    get(name, if (is_theirs) getNamespace("lightgbm") else topenv())(...)
  }
}

share_classes <- function(...) {
  for (class in names(shared_methods)) {
    for (generic in shared_methods[[class]]) {
      method <- method_by_owner(paste0(generic, ".", class))
      registerS3method(generic, class, method, asNamespace("stats"))
    }
  }
}
