"""Storing runs: the settings in `config.py`, the files in `folder.py`, and `migrate.py`."""
