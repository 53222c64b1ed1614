"""Landmark models: Cox models of the patients alive at a time, with their history so far."""
