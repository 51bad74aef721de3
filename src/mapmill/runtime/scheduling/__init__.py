"""Cut each phase into tasks, run and retry them, and record which have finished."""
