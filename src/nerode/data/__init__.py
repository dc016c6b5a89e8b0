"""Languages, tasks and file readers."""

from nerode.data._corpus import FileOptions
from nerode.data._language import Language
from nerode.data._language_names import resolve_language

__all__ = ["FileOptions", "Language", "resolve_language"]
