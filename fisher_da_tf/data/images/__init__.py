"""Checking, decoding and streaming image files."""
