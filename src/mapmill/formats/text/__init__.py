"""Text files, and the lines that CSV and JSON Lines are read from."""
