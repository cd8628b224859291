"""Fits the meta-model to a folder of families, and scores the method with each one left out."""
