"""What each command of `measure` does."""
