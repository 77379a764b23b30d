"""Plants, rigs and oracles that tests and benchmarks share."""
