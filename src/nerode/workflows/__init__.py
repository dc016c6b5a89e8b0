"""What joins several analyses: explain, compare and repair."""
