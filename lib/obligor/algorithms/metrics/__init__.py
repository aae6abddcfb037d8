"""Exact measures of accuracy, ranking and stability."""
