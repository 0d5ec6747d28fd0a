"""What the kinds of study share: their contract with the pipeline, and common parts."""
