"""Jinja templates of pages and reports."""
