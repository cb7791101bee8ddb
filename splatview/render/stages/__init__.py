"""A module for each stage of a frame, named like its shaders. frame_stages.py puts them in order."""
