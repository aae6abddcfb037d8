"""Segments, the competition of learners in them, and calibration."""
