"""The names of the columns that a job adds to its rows, and that several layers read."""

TARGET = "_obligor_target"
"""The outcome, as the job's labelling gives it."""
LABEL = "_obligor_label"
"""What a learner fits, such as the target's logarithm, or whether an offer was taken."""
WEIGHT = "_obligor_weight"
HASH = "_obligor_hash"
"""Rows of one hash share every random draw."""
