"""The neurons that carry a concept, and whether a network uses them."""

from nerode.neurons._ablation import Ablation, ablate
from nerode.neurons._ablation_measures import measure_for
from nerode.neurons._analyze import analyze
from nerode.neurons._collect import collect
from nerode.neurons._concepts import Concept, concept
from nerode.neurons._correlation import Correlation, correlate
from nerode.neurons._hooked_module import hook
from nerode.neurons._hugging_face import hugging_face
from nerode.neurons._probe import Probe, Split, fit_probe
from nerode.neurons._rankings import probe_ranking, probeless_ranking, salient_neurons
from nerode.neurons._result import Neurons, Status
from nerode.neurons._sentences import Sentences, read_sentences
from nerode.neurons._sources import read_activations
from nerode.neurons._splits import split_sentences
from nerode.neurons._steering import Steering, steer
from nerode.neurons._store import Activations

__all__ = [
    "Ablation",
    "Activations",
    "Concept",
    "Correlation",
    "Neurons",
    "Probe",
    "Sentences",
    "Split",
    "Status",
    "Steering",
    "ablate",
    "analyze",
    "collect",
    "concept",
    "correlate",
    "fit_probe",
    "hook",
    "hugging_face",
    "measure_for",
    "probe_ranking",
    "probeless_ranking",
    "read_activations",
    "read_sentences",
    "salient_neurons",
    "split_sentences",
    "steer",
]
