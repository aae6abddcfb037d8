"""The offer job."""
