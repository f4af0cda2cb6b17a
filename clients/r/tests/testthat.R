library(testthat)
library(quickwood)

test_check("quickwood")
