"""Finding objects: the detector, its results, its evaluation and its training."""
