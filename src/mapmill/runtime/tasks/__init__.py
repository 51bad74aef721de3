"""What runs in a worker: map, merge, reduce and write tasks."""
