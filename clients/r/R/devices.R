#' List the GPUs
#'
#' Asks the NVIDIA driver which GPUs Quickwood can use. Choose among them with the parameters
#' `device` (`"auto"`, `"cpu"`, or `"gpu"` and `"cuda"`, which mean the same), `gpu_device_id` and
#' `num_gpu`. This starts CUDA, which processes forked afterwards cannot use.
#'
#' @return A data frame with a row for each GPU: `id`, `name`, `compute_capability` and
#'   `memory_gb`. If there is none, its attribute `reason` says why, and is shown in print.
#' @examples
#' quickwood_devices()
#' @export
quickwood_devices <- function() {
  gpus <- tryCatch(.Call(C_gpus), quickwood_error_device = function(condition) {
    list(name = character(), reason = conditionMessage(condition))
  })
  devices <- data.frame(
    id = seq_along(gpus$name) - 1L, name = gpus$name,
    compute_capability = gpus$architecture / 10, memory_gb = gpus$bytes / 1e9
  )
  structure(devices, reason = gpus$reason, class = c("quickwood_devices", "data.frame"))
}

#' @method print quickwood_devices
#' @export
print.quickwood_devices <- function(x, ...) {
  if (is.null(attr(x, "reason"))) return(NextMethod())
  writeLines(strwrap(attr(x, "reason")))
  invisible(x)
}

#' Cap the number of threads
#'
#' The cap holds for the whole process, whatever the parameter `num_threads` asks for.
#'
#' @param num_threads The most threads to use. 0 or less removes the cap.
#' @return `getLGBMthreads()` gives the cap, or -1 if there is none.
#' @examples
#' before <- getLGBMthreads()
#' setLGBMthreads(2)
#' getLGBMthreads()
#' setLGBMthreads(before)
#' @export
setLGBMthreads <- function(num_threads) {
  .Call(C_max_threads, max(as_count(num_threads, "num_threads"), 0L))
  invisible(NULL)
}

#' @rdname setLGBMthreads
#' @export
getLGBMthreads <- function() {
  cap <- .Call(C_max_threads, NULL)
  if (cap > 0L) cap else -1L
}
