"""Typed, frozen settings. Estimator Params, config keys and reference pages all come from here."""
