# Given the features, then time and event. Prints the coefficients.
library(survival)
source("matrices.R")
x <- given(1)
y <- Surv(given(2)[, 1], given(2)[, 2])
timing <- system.time(
  fit <- coxph.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
)
report(timing, replace(fit$coefficients, is.na(fit$coefficients), 0))
