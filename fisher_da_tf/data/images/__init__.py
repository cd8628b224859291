"""Checking, decoding and streaming image files.

Pillow identifies and checks every file (`image_files`). What TensorFlow cannot read is converted
(`converting`): other formats, scientific TIFF (`tiff`), colour profiles (`profiles`), and deep
pictures, which get their domain's window (`windows`, `survey`). TensorFlow then decodes the file
(`headers`, `decoding`) with the same ops as an exported model, so that training and serving see the
same pixels. `extraction` feeds those to a backbone.
"""
