import numpy as np


def median_distance(column):
    column = np.asarray(column, np.float64)
    distances = np.abs(column[:, None] - column)[np.triu_indices(len(column), 1)]
    return np.median(distances[distances > 0]) if distances.any() else 0.0
