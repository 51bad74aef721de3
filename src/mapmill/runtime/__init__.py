"""Plan a job as tasks, run them on a backend, retry what is lost, and commit the output."""
