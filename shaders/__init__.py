"""WGSL sources, one file per stage."""
