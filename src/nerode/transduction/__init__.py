"""Where a model that turns strings into strings stops generalising, and how it fails."""

from nerode.data._transductions import Transduction
from nerode.training._transduction_names import resolve_transduction
from nerode.transduction._analyze import analyze
from nerode.transduction._result import Analysis, Status

__all__ = ["Analysis", "Status", "Transduction", "analyze", "resolve_transduction"]
