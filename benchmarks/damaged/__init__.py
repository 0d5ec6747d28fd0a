"""Real feeds with planted effects, and random damage to them."""
