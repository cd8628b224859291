"""Loading a backbone, splitting it at its frozen prefix and rewriting it for speed."""
