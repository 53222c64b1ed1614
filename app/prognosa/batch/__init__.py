"""Scoring a whole table with one model."""
