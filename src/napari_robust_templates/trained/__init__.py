"""Shape and appearance learned from examples, and templates whose vertices move freely."""
