"""Files and cohort descriptions, turned into checked arrays."""
