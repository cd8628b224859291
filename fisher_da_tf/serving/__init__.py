"""Exporting a model for servers and devices, and predicting with a run or any export."""
