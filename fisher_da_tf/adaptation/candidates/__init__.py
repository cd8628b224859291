"""Known classifiers that fail in different ways. `proposals.py` lists them."""
