# These tests need more than the package: Python, LightGBM, the emulator, or a process of their own.
library(quickwood)

# Calls a function in a new R, in which only `package` is attached.
elsewhere <- function(task, ..., package = "quickwood", env = character()) {
  environment(task) <- globalenv()
  run <- function(package, task, arguments) {
    library(package, character.only = TRUE)
    do.call(task, arguments)
  }
  callr::r(run, list(package, task, list(...)), env = c(callr::rcmd_safe_env(), env), timeout = 300)
}

on_emulator <- function(task, ...) {
  elsewhere(task, ..., env = c(
    LD_LIBRARY_PATH = Sys.getenv("EMULATOR"), EMULATED_GPUS = "2", QUICKWOOD_NCCL = "0",
    QUICKWOOD_GPU_CACHE_MB = "0"
  ))
}

tree_text <- function(text) sub("(?s).*?(Tree=0.*)end of trees.*", "\\1", text, perl = TRUE)

file_text <- function(path) readChar(path, file.size(path))
