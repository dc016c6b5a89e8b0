"""The options of `extract`, its record, and the list of learners."""

from typing import Any, Self

from pydantic import model_validator

from nerode.base import (
    Analysis,
    BudgetSettings,
    Chapter,
    FileOrData,
    InStudy,
    NameOrFile,
    Registry,
    option,
)
from nerode.data import FileOptions

LEARNERS: Registry[Any] = Registry(
    "method",
    "nerode.learners",
    {
        "tolerant": "nerode.extraction.learners.tolerant.learner:TolerantLearner",
        "data": "nerode.extraction.learners.on_data.learner:DataLearner",
        "counter": "nerode.extraction.learners.counter.learner:CounterLearner",
        "refinement": "nerode.extraction.learners.refinement:RefinementLearner",
        "refinement_retry": "nerode.extraction.learners.refinement:RetryLearner",
        "quantization": "nerode.extraction.learners.quantization:QuantizationLearner",
        "sampling": "nerode.extraction.learners.sampling:SamplingLearner",
        "tree": "nerode.extraction.learners.tree:TreeLearner",
        "kmeans": "nerode.extraction.learners.kmeans:KMeansLearner",
        "merging": "nerode.extraction.learners.merging:MergingLearner",
        "moore": "nerode.extraction.learners.moore.learner:MooreLearner",
        "spectral": "nerode.extraction.learners.spectral.learner:SpectralLearner",
        "weighted_lstar": "nerode.extraction.learners.weighted_lstar.learner:WeightedLStarLearner",
    },
)
"""Each subclass of `Learner`, by the name that `--method` takes."""


class ExtractSettings(BudgetSettings):
    """The options of `nerode.extract`."""

    kind: str | None = option(
        None, "dfa, moore, wfa or pdfa. Default: the one that suits the model's outputs.", "NAME"
    )
    against: NameOrFile = option(
        None,
        "What the network should do. It is used to find errors, and never to learn from. For a "
        "DFA: a name such as tomita3, an automaton file, re:PATTERN or, in Python, a predicate. "
        "For a Moore machine: a Moore or Mealy machine.",
        "LANGUAGE",
    )
    data: FileOrData = option(
        (),
        "Your own strings, on which the automaton should follow the network: a file or, in "
        "Python, a list. Default: the training data of a model that nerode trained.",
        "FILE",
    )
    file_options: FileOptions | None = option(None, "How to read the file in data.")
    method: str | None = option(
        None,
        "The learner. For a DFA: tolerant (default), data (default with --data), counter, "
        "refinement, refinement_retry, quantization, sampling, tree, kmeans or merging.",
        "NAME",
    )
    groups: int | None = option(
        None,
        "For a Moore or weighted automaton, sort the words into at most this many groups.",
        "N",
        ge=1,
    )
    logit: int | str | None = option(
        None, "The output that a weighted automaton follows: a label, or a number from 0.", "LABEL"
    )
    tolerance: float | None = option(
        None,
        "For a probabilistic DFA, how far two probabilities may differ. Default: 0.05, or lower if "
        "that pays on held-out --data.",
        "T",
        gt=0,
        lt=1,
    )
    seconds: float | None = option(
        None,
        "The time limit. Default: 10 for dfa, 100 for pdfa, otherwise 30; none with --max-queries.",
        "S",
        gt=0,
        le=1e6,
    )
    states: int | None = option(None, "Pick the best automaton of at most this size.", "N", ge=1)
    max_states: int | None = option(
        None,
        "Build no larger automaton. Default: 1,000; 10,000 for --method data, 500 for pdfa, "
        "64 for wfa.",
        "N",
        ge=1,
    )
    max_memory_mb: int = option(2000, "How much the process may grow.", "N", ge=1)
    fail_on_error: bool = option(
        False,
        "Make it a check: exit with 1 if --against finds an error, and with 3 if too little was "
        "tested to pass.",
    )

    @model_validator(mode="after")
    def _check_has_a_reference(self) -> Self:
        if self.fail_on_error and self.against is None:
            raise ValueError(
                "--fail-on-error needs a language to judge by. Add --against LANGUAGE."
            )
        return self

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method is not None and self.method not in LEARNERS:
            LEARNERS.named(self.method)
        if self.method == "counter" and self.states is not None:
            raise ValueError(
                "--states picks among finite automata. Leave it out of --method counter."
            )
        return self

    def time_limit(self) -> None:
        """The default depends on the kind, so the extraction sets its own clock."""


EXTRACT = Analysis(
    help="""Find the automaton that a network follows, and the strings that it gets wrong.

    An acceptor gives a DFA, a classifier or tagger a Moore machine, a regression model a weighted
    automaton, and a language model a probabilistic DFA. Writes result.json, report.html and the
    automaton as .json, .dot, .att and .py. Ctrl-C gives the best result so far. MODEL may also be
    a DFA's file.
    """,
    settings=ExtractSettings,
    function="nerode.extraction.analysis:extract",
    results=("nerode.extraction.result:Extraction",),
    opener="nerode.training:open_model_or_dfa",
    chapter=Chapter("extraction", "Extraction", 4, "nerode.extraction.chapter:plan", search=True),
    in_study=InStudy(
        own_axes=("seconds", "max_states"),
        max_queries=10_000_000,
        in_every_id={"method": "tolerant"},
    ),
)
