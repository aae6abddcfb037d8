"""The lifetime job."""
