"""Languages, tasks and file readers."""

from nerode.data._language import Language
from nerode.data._language_names import resolve_language

__all__ = ["Language", "resolve_language"]
