"""Languages, tasks and file readers."""
