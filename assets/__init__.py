"""The demo scene and the pictures in the docs."""
