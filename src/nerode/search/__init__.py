"""Searches for inputs on which a network goes wrong."""
