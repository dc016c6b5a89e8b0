"""One reader for each format of corpus file. `nerode.data._corpus_files` chooses among them."""
