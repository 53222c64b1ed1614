"""Scores: points summed over terms, and groups between cut-offs."""
