"""A reader for each way that a domain can be given."""
