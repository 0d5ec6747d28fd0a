"""Randomised experiments, with variance reduction and trigger analysis."""
