"""The result tables: their definition, and how rows get into them."""
