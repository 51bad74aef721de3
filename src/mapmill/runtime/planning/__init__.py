"""Decide, before any task runs, how each step will run and with how much memory."""
