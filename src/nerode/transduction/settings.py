"""The options of a transducer's analysis, and the records of `evaluate`."""

from nerode.base import Analysis, Chapter, InStudy, option
from nerode.training import EvaluateSettings

SECONDS = 60.0


class TransductionSettings(EvaluateSettings):
    """What to analyze a transducer on."""

    beam: int = option(1, "The beam width. 1 is greedy.", "N", ge=1)
    seconds: float = option(
        SECONDS,
        "The time limit. The default does not apply to a file, which is then scored whole.",
        "S",
        gt=0,
        le=1e6,
    )

    def time_limit(self) -> float | None:
        """Leaves the default to the analysis, which knows whether it was given a file."""
        return self.seconds if "seconds" in self.model_fields_set else None


EVALUATE = Analysis(
    help="Score a model on a language, a task or a file, by length and by class.\n\n"
    "For a transducer, also show its attention, its kinds of error and its shortest failing "
    "inputs. On a task, that stops after 60 seconds unless you give --seconds.\n\n"
    "Writes result.json, report.html and its figures. MODEL may also be a DFA's file.",
    settings=EvaluateSettings,
    function="nerode.transduction.analysis:evaluate_or_analyze",
    results=("nerode.training:Evaluation", "nerode.transduction:Analysis"),
    opener="nerode.training:open_model_or_dfa",
    chapter=Chapter(
        "evaluation", "Evaluation", 1, "nerode.transduction.chapter:plan_evaluation", scores=True
    ),
    in_study=InStudy(inherit="nerode.training:what_to_score"),
)
TRANSDUCTION = Analysis(
    help="Score a transducer, and find its kinds of error and its shortest failing inputs.",
    settings=TransductionSettings,
    function="nerode.transduction:analyze",
    results=("nerode.transduction:Analysis",),
    contract="Transducer",
    command=False,
    chapter=Chapter(
        "transduction",
        "Transduction",
        4,
        "nerode.transduction.chapter:plan",
        search=True,
        scores=True,
    ),
)
