"""How advertisers respond to a change in the marketplace, and which of them should get it."""
