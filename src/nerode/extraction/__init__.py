"""Automata from networks."""
