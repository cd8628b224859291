"""The method: losses, layers, transfer criteria, the model and its optimiser."""
