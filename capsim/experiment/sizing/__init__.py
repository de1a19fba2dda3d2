"""How many pods a constant load needs. See docs/sizing.md."""
