"""What an architecture can compute, and whether a trained network really counts."""

from nerode.capacity._analyze import analyze, find_counters, place
from nerode.capacity._convert import to_counter_machine, to_dfa, to_wfa
from nerode.capacity._encoders import D1, D2, SelfAttention, StackRNN
from nerode.capacity._result import Capacity, Status
from nerode.capacity._saturation import Saturated, saturate
from nerode.search._hankel import HankelBlock, all_words, hankel_block

__all__ = [
    "D1",
    "D2",
    "Capacity",
    "HankelBlock",
    "Saturated",
    "SelfAttention",
    "StackRNN",
    "Status",
    "all_words",
    "analyze",
    "find_counters",
    "hankel_block",
    "place",
    "saturate",
    "to_counter_machine",
    "to_dfa",
    "to_wfa",
]
