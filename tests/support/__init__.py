"""Real servers and sample trees for the tests, the demo and the benchmarks."""
