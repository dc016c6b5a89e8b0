"""Grids of experiments: `nerode study`, its back ends and the built-in studies."""
