"""Training networks, and scoring them."""

from nerode.training._evaluate import evaluate
from nerode.training._results import Evaluation, Status, Training
from nerode.training._train import train
from nerode.training._transduction_scores import TransductionScores

__all__ = ["Evaluation", "Status", "Training", "TransductionScores", "evaluate", "train"]
