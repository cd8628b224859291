"""Judging models without target labels."""
