"""Finite automata: building, comparing, sampling and storing them. Needs no torch."""

from nerode.automata._dfa import DFA

__all__ = ["DFA"]
