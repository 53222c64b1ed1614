"""Clinical risk calculators."""
