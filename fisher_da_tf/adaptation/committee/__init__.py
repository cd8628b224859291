"""Teachers that fail in different ways, and what they say together."""
