"""Lets results show themselves in a notebook without importing the layer that draws them."""

from collections.abc import Callable

_renderers: list[Callable[[object], str]] = []


def set_renderer(render: Callable[[object], str]) -> None:
    """Names the function that turns a result into HTML."""
    _renderers[:] = [render]


class Displayable:
    """Base of everything that has a notebook view."""

    def _repr_html_(self) -> str:
        return _renderers[0](self)
