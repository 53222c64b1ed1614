"""The service: REST operations and pages, made from bundles."""
