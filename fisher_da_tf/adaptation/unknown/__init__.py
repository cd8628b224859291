"""Finding target examples that belong to none of the source's classes."""
