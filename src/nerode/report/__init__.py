"""Figures, pages and notebook display."""
