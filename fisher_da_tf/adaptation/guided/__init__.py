"""Consensus with a few labels of the target."""
