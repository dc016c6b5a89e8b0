"""Automata from networks."""

from nerode.extraction._extract import extract
from nerode.extraction._result import Extraction, MachineExtraction, Status

__all__ = ["Extraction", "MachineExtraction", "Status", "extract"]
