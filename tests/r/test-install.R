# Installs as a user would, outside the checkout, from a repository that the release's script fills.
version <- as.character(packageVersion("quickwood"))
tarball <- normalizePath(sprintf("../../dist/quickwood_%s.tar.gz", version))
script <- normalizePath("../../tools/publish_r_package.py")
python <- Sys.getenv("PYTHON")

folder <- withr::local_tempdir()
clone <- file.path(folder, "clone")
origin <- file.path(folder, "quickwood.git")
git <- function(..., wd = folder) trimws(processx::run("git", c(...), wd = wd)$stdout)
git("init", "--initial-branch=main", clone)
git("-c", "user.name=test", "-c", "user.email=test@quickwood.invalid",
  "commit", "--allow-empty", "-m", "Start",
  wd = clone
)
git("clone", "--bare", clone, origin)
publish <- function(tarball) {
  processx::run(python, c(script, tarball, origin), wd = clone, error_on_status = FALSE)
}
stopifnot(publish(tarball)$status == 0L)

server <- processx::process$new(python, c("serve_git.py", origin), stdout = "|")
withr::defer(server$kill())
while (!length(port <- server$read_output_lines()) && server$is_alive()) server$poll_io(1000)
stopifnot(length(port) == 1L)
host <- paste0("http://127.0.0.1:", port)

# The installer's CRAN is empty, its proxy is the server above, and its Python fails.
install_by <- function(install, ...) {
  home <- withr::local_tempdir(.local_envir = parent.frame())
  lapply(file.path(home, c("library", "bin", "src/contrib")), dir.create, recursive = TRUE)
  file.create(file.path(home, "src/contrib/PACKAGES"))
  file.symlink(Sys.which("false"), file.path(home, "bin", c("python", "python3")))
  env <- c(
    callr::rcmd_safe_env(),
    PATH = paste0(home, "/bin:", Sys.getenv("PATH")), PYTHON = "false", R_USER_CACHE_DIR = home,
    http_proxy = host, https_proxy = host, no_proxy = "127.0.0.1", R_PKG_CRAN_METADATA_URL = host,
    PKG_SYSREQS = "false", PKG_SYSREQS_PLATFORM = "unknown", PKG_USE_BIOCONDUCTOR = "false"
  )
  library <- file.path(home, "library")
  callr::r(install, list(..., library),
    libpath = c(library, setdiff(.libPaths(), dirname(find.package("quickwood")))),
    repos = c(CRAN = paste0("file://", home)), env = env, wd = home, timeout = 1200
  )
  library
}

expect_works_from <- function(library) {
  found <- withr::with_libpaths(library, action = "prefix", on_emulator(function() {
    params <- list(device = "gpu", num_leaves = 4, num_iterations = 2)
    model <- lightgbm(iris[-5], iris$Species, params = params, verbose = -1)
    list(
      place = find.package("quickwood"), device = model$device, predicted = predict(model, iris),
      n_pages = length(help("lgb.train"))
    )
  }))
  expect_identical(found$place, normalizePath(file.path(library, "quickwood")))
  expect_no_match(found$device, "^cpu")
  params <- list(device = "cpu", num_leaves = 4, num_iterations = 2)
  model <- lightgbm(iris[-5], iris$Species, params = params, verbose = -1)
  expect_identical(found$predicted, predict(model, iris))
  expect_identical(found$n_pages, 1L)
}

test_that("remotes installs from the branch, and the package uses the GPU", {
  library <- install_by(paste0("file://", origin), install = function(url, library) {
    remotes::install_git(url, ref = "r-release", lib = library, upgrade = "never")
  })
  expect_works_from(library)
})

test_that("pak does too", {
  library <- install_by(host, install = function(host, library) {
    reference <- paste0("quickwood=git::", host, "/quickwood.git@r-release")
    pak::pak(reference, library, dependencies = FALSE)
  })
  expect_works_from(library)
})

test_that("a release is never replaced, the next one follows it, and main is left alone", {
  expect_match(publish(tarball)$stderr, "never replaced")
  dir.create(file.path(folder, "quickwood"))
  fields <- cbind(Version = "99.0", Maintainer = "test <test@quickwood.invalid>")
  write.dcf(fields, file.path(folder, "quickwood", "DESCRIPTION"))
  withr::with_dir(folder, utils::tar("next.tar.gz", "quickwood", "gzip"))
  expect_identical(publish(file.path(folder, "next.tar.gz"))$status, 0L)
  commit <- function(name) git("rev-parse", name, wd = origin)
  expect_identical(commit("r-release^"), commit(paste0("r-v", version)))
  files <- git("ls-tree", "--name-only", "r-release", wd = origin)
  expect_identical(files, ".gitattributes\nDESCRIPTION")
  expect_identical(git("ls-tree", "main", wd = origin), "")
  expect_identical(git("status", "--porcelain", wd = clone), "")
})
