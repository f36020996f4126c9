"""Benchmarks. Each compares within one run, on fresh control planes that are all on loopback."""
