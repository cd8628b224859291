"""Exporting a model for TF Serving and for devices."""
