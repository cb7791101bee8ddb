"""How a frame is described, given memory, turned into GPU commands, and kept for the next one like it."""
