import numpy as np


def squared_differences(batch, carried, base_of, weights):
    bases = np.vstack([batch, carried])[base_of]  # -1 is the carried row
    return weights @ np.square((batch - bases).astype(np.float64))
