# Given the features, the label and the test rows. Prints their predictions.
suppressMessages(library(earth))
source("matrices.R")
x <- given(1)
y <- given(2)
timing <- system.time(model <- earth(x, y, degree = 2, nk = 41))
report(timing, predict(model, given(3)))
