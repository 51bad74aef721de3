"""Write a job's part files, and publish them all at once."""
