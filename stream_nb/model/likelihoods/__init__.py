"""Turning each value into evidence: one likelihood for each kind of feature."""
