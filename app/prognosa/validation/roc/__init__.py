"""Time-dependent ROC curves of a marker, with thresholds, costs and cross-validation."""
