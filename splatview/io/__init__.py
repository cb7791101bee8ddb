"""Scene files in and out, as NumPy arrays."""
