"""Fixed points, line attractors, and how a network lets one word change the next."""

from nerode.dynamics._analyze import analyze
from nerode.dynamics._attractor import Attractor, find_attractor
from nerode.dynamics._distill import distill
from nerode.dynamics._distill_result import Distillation
from nerode.dynamics._fixed_points import (
    FixedPoint,
    FixedPoints,
    Stability,
    Verdict,
    fixed_points,
    jacobians,
    linearize,
)
from nerode.dynamics._modes import Modes
from nerode.dynamics._perturbations import Perturbation, shuffle_test
from nerode.dynamics._ranking import Ranking, rank_modifiers, word_effects
from nerode.dynamics._readings import Reading, read_sentence
from nerode.dynamics._result import Dynamics, Status

__all__ = [
    "Attractor",
    "Distillation",
    "Dynamics",
    "FixedPoint",
    "FixedPoints",
    "Modes",
    "Perturbation",
    "Ranking",
    "Reading",
    "Stability",
    "Status",
    "Verdict",
    "analyze",
    "distill",
    "find_attractor",
    "fixed_points",
    "jacobians",
    "linearize",
    "rank_modifiers",
    "read_sentence",
    "shuffle_test",
    "word_effects",
]
