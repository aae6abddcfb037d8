"""From raw columns to a model's inputs: profiles, bins and treatments."""
