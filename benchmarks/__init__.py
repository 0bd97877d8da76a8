"""Each estimator beside its baselines and peers. Run `python -m benchmarks --help`."""
