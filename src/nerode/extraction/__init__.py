"""Automata from networks."""

from nerode.extraction._extract import extract
from nerode.extraction._result import Extraction, Status

__all__ = ["Extraction", "Status", "extract"]
