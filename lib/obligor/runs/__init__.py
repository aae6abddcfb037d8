"""The run folder: publish, find, load."""
