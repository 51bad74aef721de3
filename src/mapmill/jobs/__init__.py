"""The built-in jobs. They use nothing that a user's job cannot."""
