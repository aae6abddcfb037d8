# Reads the matrices that peers.py wrote.
given <- function(place) {
  arguments <- commandArgs(TRUE)[2 * place - 1:0]
  matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
}
report <- function(timing, numbers) cat(timing[["elapsed"]], format(numbers, digits = 12))
