"""What a run leaves: its rows, its summary, and the format that they are stored in."""
