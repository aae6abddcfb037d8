"""Publishing scores, whole and over nothing but earlier scores."""
