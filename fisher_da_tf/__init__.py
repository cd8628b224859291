"""Unsupervised domain adaptation in Keras 3 and TensorFlow."""
