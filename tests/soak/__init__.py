"""Faults against a changing workload, then checks that share no code with the operator."""
