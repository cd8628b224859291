"""Teaching with a few labels of the target."""
