import numpy as np
from scipy.spatial.distance import pdist


def median_distance(column):
    distances = pdist(np.asarray(column, np.float64)[:, None], "cityblock")
    return np.median(distances[distances > 0]) if distances.any() else 0.0
