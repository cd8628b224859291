"""Pseudo-labelling the target, from vectors alone. Start at `adapt`, in `ensemble.py`."""
