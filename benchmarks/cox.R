# The columns are the features, then time and event. Prints the seconds, then the coefficients.
library(survival)
given <- commandArgs(TRUE)
shape <- as.integer(given[2:3])
all <- matrix(readBin(given[1], "double", prod(shape)), shape[1])
x <- all[, 1:(shape[2] - 2)]
y <- Surv(all[, shape[2] - 1], all[, shape[2]])
seconds <- system.time(
  fit <- coxph.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
)
cat(seconds[["elapsed"]], format(fit$coefficients, digits = 12))
