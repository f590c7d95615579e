"""PCA, neighbour graphs, seeds, and prediction in bounded batches."""
