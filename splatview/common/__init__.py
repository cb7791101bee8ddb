"""Plumbing that every layer may use. Nothing here knows about splats or GPUs."""
