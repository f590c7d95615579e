"""Batches of labelled and unlabelled rows, for `fit`."""
