"""Layers with named parameters, which act in NumPy and learn in TensorFlow."""
