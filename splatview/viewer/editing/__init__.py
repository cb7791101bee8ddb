"""Changing the scene in the viewer: its objects, the undo history, the tools, and the scene that is saved."""
