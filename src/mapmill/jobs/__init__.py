"""The built-in jobs, and search. They use only what a user's own job can use."""
