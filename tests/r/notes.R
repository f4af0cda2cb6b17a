# Fails on any note in a log of R CMD check, but those that the tests' own setting causes.
expected <- c(
  "Compilation used the following non-portable flag\\(s\\): .-march=native.",
  "unable to verify current time",
  "Files .README.md. or .NEWS.md. cannot be checked without .pandoc. being installed\\.",
  "Skipping checking HTML validation: no command .tidy. found\\."
)
checks <- tools::check_packages_in_dir_details(logs = commandArgs(trailingOnly = TRUE))
notes <- checks[checks$Status == "NOTE", ]
said <- trimws(gsub("\\s+", " ", notes$Output))
others <- notes[!grepl(sprintf("^(%s)$", paste(expected, collapse = "|")), said), ]
if (nrow(others) > 0L) {
  print(others)
  quit(status = 1L)
}
