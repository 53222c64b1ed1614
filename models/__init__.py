"""The shipped bundles, and the recipes of the fitted ones."""
