"""Fitting Keras models, and judging nothing. Start at `fit_stages`, in `fitting.py`."""
