"""Backbones turn images or table rows into feature vectors.

Start at `loading.load_backbone`, which returns a `Backbone`, and at `encoder.Encoder`, which cuts
one into a frozen part and a trained part. `presets` lists the pretrained ones.
"""
