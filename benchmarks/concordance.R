# Given score, time and event. Prints the concordance.
library(survival)
source("matrices.R")
rows <- given(1)
y <- Surv(rows[, 2], rows[, 3])
timing <- system.time(fit <- concordancefit(y, rows[, 1], reverse = TRUE, std.err = FALSE))
report(timing, fit$concordance)
