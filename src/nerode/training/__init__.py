"""Training networks, and scoring them."""

from nerode.training._evaluate import evaluate
from nerode.training._results import Evaluation, Status, Training
from nerode.training._train import train

__all__ = ["Evaluation", "Status", "Training", "evaluate", "train"]
