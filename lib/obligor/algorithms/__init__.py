"""Every algorithm, written once on NumPy blocks. Nothing here knows where the rows are."""
