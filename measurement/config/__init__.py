"""What a user writes in measurement.yml."""
