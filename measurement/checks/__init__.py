"""Judges diagnostics against the suites, and withholds what rests on a failure."""
