"""Losses, cross-products and the optimisers that learners share."""
