"""Regressors and classifiers. `registry` lists them."""
