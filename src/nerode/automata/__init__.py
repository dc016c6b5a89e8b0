"""Automata: building, comparing, sampling and storing them. Needs no torch."""

from nerode.automata._counter import CounterMachine
from nerode.automata._dfa import DFA
from nerode.automata._moore import Mealy, Moore
from nerode.automata._pdfa import PDFA
from nerode.automata._wfa import WFA

__all__ = ["DFA", "PDFA", "WFA", "CounterMachine", "Mealy", "Moore"]
