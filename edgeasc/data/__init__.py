"""Audio files, corpora, splits, segment datasets and synthesis."""
