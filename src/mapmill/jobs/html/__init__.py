"""Read web pages as the text that a browser shows."""
