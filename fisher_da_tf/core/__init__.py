"""Losses, layers, transfer criteria, the model and its optimiser."""

# Importing Keras imports the modules here (see the package's `__init__`), so it must not happen
# while one of them is half loaded.
import keras  # noqa: F401
