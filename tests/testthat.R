library(testthat)
library(omicsbridge)

test_check("omicsbridge")
