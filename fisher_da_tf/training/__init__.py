"""Stages, the loop that runs one, and what it leaves."""
