"""How well a model holds on a cohort: measures, resampling and reports."""
