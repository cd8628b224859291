"""Flags, and errors turned into messages."""
