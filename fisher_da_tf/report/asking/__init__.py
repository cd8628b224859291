"""The page on which a user labels a few target examples."""
