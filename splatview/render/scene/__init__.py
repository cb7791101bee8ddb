"""What lives on the GPU between frames: instances, pages of splats, and their layout."""
