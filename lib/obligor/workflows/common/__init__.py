"""The steps and commands that all jobs share."""
