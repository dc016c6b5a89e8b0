"""Figures, pages and notebook display."""

from nerode.report._pages import write

__all__ = ["write"]
