"""Listeners that show what a job did: pass them as `job.run(..., listeners=[...])`."""

from mapmill.report.listener import Report
from mapmill.report.trace import Trace

__all__ = ["Report", "Trace"]
