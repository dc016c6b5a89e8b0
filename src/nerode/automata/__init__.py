"""Finite automata: building, comparing, sampling and storing them. Needs no torch."""
