"""The jobs. Each has a package with its steps, saved model, simulation and example config."""
