"""Choosing columns: filters checked by placebos, and searches on cached cross-products."""
