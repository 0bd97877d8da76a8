"""Time jaxgsa's PAWN, warm, on the X and y in a .npz file. Prints the seconds as JSON."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import jaxgsa
import numpy as np

path, partitions = sys.argv[1], int(sys.argv[2])
with np.load(path) as saved:
    X, y = jnp.asarray(saved["X"], jnp.float32), jnp.asarray(saved["y"], jnp.float32)
problem = jaxgsa.Problem.from_dict({f"x{i}": (0.0, 255.0) for i in range(X.shape[1])})

# Its fastest route: the core without diagnostics, compiled whole, on data that is already in place.
pawn = jax.jit(
    lambda X, y: jaxgsa.pawn.indices(problem, X, y, n_classes=partitions, statistic="mean")
)
times = []
for _ in range(4):
    start = time.perf_counter()
    jax.block_until_ready(pawn(X, y))
    times.append(time.perf_counter() - start)
print(json.dumps({"first": times[0], "warm": min(times[1:]), "version": jaxgsa.__version__}))
