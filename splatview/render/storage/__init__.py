"""The splats on the GPU: how they are packed and paged, streamed from levels, and laid out for a frame."""
