# vip's own method for lgb.Booster needs LightGBM's package.

#' @exportS3Method vip::vi_model
vi_model.quickwood.Booster <- function(object, type = c("gain", "cover", "frequency"), ...) {
  type <- match.arg(type)
  measures <- lgb.importance(object, ...)
  values <- measures[[match(type, tolower(names(measures)))]]
  scores <- tibble::tibble(Variable = measures$Feature, Importance = values)
  structure(scores, type = type, class = c("vi", class(scores)))
}
