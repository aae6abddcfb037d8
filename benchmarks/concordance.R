# The columns are score, time and event. Prints the seconds, then the concordance.
library(survival)
given <- commandArgs(TRUE)
shape <- as.integer(given[2:3])
all <- matrix(readBin(given[1], "double", prod(shape)), shape[1])
y <- Surv(all[, 2], all[, 3])
seconds <- system.time(fit <- concordancefit(y, all[, 1], reverse = TRUE, std.err = FALSE))
cat(seconds[["elapsed"]], format(fit$concordance, digits = 12))
