"""A run's private folder for what does not fit in memory."""
