"""The trainer and its metrics."""
