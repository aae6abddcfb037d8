"""Income estimation."""
