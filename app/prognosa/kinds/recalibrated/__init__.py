"""A risk model whose hazards were updated on another cohort."""
