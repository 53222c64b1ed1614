"""Numerics on arrays. Nothing here knows of files, bundles or the web."""
