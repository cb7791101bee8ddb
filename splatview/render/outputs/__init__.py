"""What a frame gives: the table of outputs, the host's target, and read-back."""
