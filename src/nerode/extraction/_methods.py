"""The extraction methods, by name."""

from nerode.extraction._run import Method

DEFAULT = "tolerant"

CLASSIC: dict[str, Method] = {}
"""The published methods. Each answers with its last hypothesis."""

NEED_STATE: frozenset[str] = frozenset()
"""The methods that read the hidden state, and so refuse a black box."""
