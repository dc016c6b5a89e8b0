"""What `nerode.explain`, `nerode.compare` and `nerode.repair` return. Each has a `load`."""

from nerode.workflows._compare_result import Comparison
from nerode.workflows._explain_result import Explanation
from nerode.workflows._repair_result import Repair

__all__ = ["Comparison", "Explanation", "Repair"]
