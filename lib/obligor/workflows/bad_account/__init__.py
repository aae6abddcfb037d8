"""Bad-account scoring."""
