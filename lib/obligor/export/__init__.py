"""Fitted treatments and models as one SQL query."""
