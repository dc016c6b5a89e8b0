"""Bare weights do not show their wiring: the readings that fit, until evidence settles one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from nerode.base import InputError
from nerode.core import Encoded, Scorer, WeightReading
from nerode.models.notes import READOUT_UNTESTED

TRIED_ACTIVATIONS = ("relu", "tanh", "sigmoid", "identity", "gelu", "silu", "elu")
"""Leaky ReLU is left out, since no sample tells its default slope of 0.01 from ReLU's."""
_ACTIVATION_WORDS = {"nonlinearity": "{} cells", "head_activation": "{} between the dense layers"}
_READOUTS = {
    "last": "the head on the last state",
    "last-sigmoid": "the head on the last state, with a sigmoid before the softmax",
    "mean": "the head on the mean of all states",
    "max": "the head on each unit's maximum",
    "last-swapped": "the head on the last states, backward first",
    "last-position": "the head on the last position of both directions",
}


class UnsettledWeights(Scorer):
    """Weights with several readings and no usual one. An analysis with evidence may settle it."""

    def __init__(self, example: Scorer, readings: Sequence[WeightReading]) -> None:
        self.vocabulary, self.outputs = example.vocabulary, example.outputs
        self.info = example.info.replace(readings=tuple(readings), why_not_recurrent=None)
        self._remedy = str(question(self, readings))

    def score(self, inputs: Sequence[Encoded]) -> NoReturn:
        raise question(self, self.info.readings)

    def write_into(self, folder: Path) -> NoReturn:
        raise question(self, self.info.readings)


def with_readings(readings: Sequence[WeightReading]) -> Scorer:
    """Returns the model of the only reading or the usual one, or else one that refuses to run."""
    model = readings[0].build()
    if len(readings) == 1:  # Until the user declares it, evidence may still speak against it.
        model.info = model.info.replace(readings=tuple(readings) if readings[0].options else ())
        return model
    if usual_reading(model, readings) is None:
        return UnsettledWeights(model, readings)
    said = assumed(readings[0])
    notes = (*model.assumptions, READOUT_UNTESTED)
    model.info = model.info.replace(reading=said, readings=tuple(readings), assumptions=notes)
    return model


def runnable(model: Scorer) -> Scorer:
    """Returns the model, and refuses one whose reading is open."""
    if isinstance(model, UnsettledWeights):
        raise question(model, model.info.readings)
    return model


def usual_reading(model: Scorer, readings: Sequence[WeightReading]) -> WeightReading | None:
    """Where only the readout of one direction is open, returns the reading of its last state."""
    both_ways = model.info.reads_backwards
    if len({it.wiring for it in readings}) > 1 or (both_ways and len(readings) > 1):
        return None
    return next((it for it in readings if it.readout == "last" or len(readings) == 1), None)


def activation_choices(chosen: Mapping[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the words and the flags of a reading, given its value of each open activation."""
    words = tuple(_ACTIVATION_WORDS[name].format(value) for name, value in chosen.items())
    return words, tuple(f"--{name.replace('_', '-')} {value}" for name, value in chosen.items())


def described(reading: WeightReading) -> str:
    """Names a reading in words."""
    return " and ".join([*reading.wiring, _READOUTS[reading.readout]])


def assumed(reading: WeightReading, tested: str = "nothing here tests it") -> str:
    """Says that a reading is only the usual one."""
    return f"The weights are read with {described(reading)}. That is assumed: {tested}."


def question(model: Scorer, readings: Sequence[WeightReading], tested: str = "") -> InputError:
    """Returns the refusal that names the options which choose among these readings."""
    values: dict[str, dict[str, None]] = {}
    for name, value in (option.split() for reading in readings for option in reading.options):
        values.setdefault(name, {})[value] = None
    options = " ".join(f"{name} {'|'.join(own)}" for name, own in values.items())
    remedies = [f"say which with {options}", readings[0].remedy]
    cause = f"Bare weights do not show the wiring, and {len(readings)} readings fit these"
    if len({it.options for it in readings}) < len(readings):
        first, *_, last = (" and ".join(it.wiring) for it in readings)
        cause += f", from {first} to {last}"
        remedies = [readings[0].remedy]
    if not tested:
        remedies.append("let an analysis test them on --against or labeled --data")
    remedy = ", or ".join(remedies)
    place = f"{model.info.path}: " if model.info.path else ""
    return InputError(f"{place}{cause}. {tested}{remedy[0].upper()}{remedy[1:]}.")
