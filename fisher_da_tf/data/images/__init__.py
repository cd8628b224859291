"""Checking, decoding and streaming image files.

Pillow identifies and checks every file (`image_files`), and converts the formats that TensorFlow
lacks (`converting`). TensorFlow then decodes it (`decoding`), with the same ops as an exported
model, so that training and serving see the same pixels. `extraction` feeds those to a backbone.
"""
