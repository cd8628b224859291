"""Exporting a model for TensorFlow Serving or for devices, and running an export."""
