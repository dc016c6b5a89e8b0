"""Versioned files, errors and limits. Needs no torch."""
