# Prints earth's seconds and test error on the rows that regression.py wrote.
suppressMessages(library(earth))
rows <- function(path) matrix(readBin(path, "double", file.size(path) / 8), ncol = 51, byrow = TRUE)
train <- rows("train")
test <- rows("test")
seconds <- system.time(model <- earth(train[, -51], train[, 51], degree = 2, nk = 41))[["elapsed"]]
cat(seconds, mean((predict(model, test[, -51]) - test[, 51])^2), "\n")
