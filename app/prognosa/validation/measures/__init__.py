"""Measures of a prediction against what happened. They take arrays, and never plot or print."""
