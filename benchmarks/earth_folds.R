# Given the features, the label and each row's fold. For degrees 1 and 2, prints the GCV of a fit to
# all rows, and then each row's prediction by a fit to the other folds.
suppressMessages(library(earth))
source("matrices.R")
x <- given(1)
y <- given(2)
fold <- given(3)[, 1]
figures <- function(degree) {
  held_out <- numeric(length(fold))
  for (each in unique(fold)) {
    model <- earth(x[fold != each, ], y[fold != each], degree = degree)
    held_out[fold == each] <- predict(model, x[fold == each, ])
  }
  c(earth(x, y, degree = degree)$gcv, held_out)
}
timing <- system.time(numbers <- c(figures(1), figures(2)))
report(timing, numbers)
