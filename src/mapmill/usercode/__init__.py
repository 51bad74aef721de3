"""The user's own functions and classes: what they do, and how each task gets its copy of them."""
