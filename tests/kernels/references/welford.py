import numpy as np


def shifted_sums(batch, reference):
    differences = batch.astype(np.float64) - reference
    return differences.sum(0), np.square(differences).sum(0)
