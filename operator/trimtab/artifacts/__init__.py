"""Fetching, verifying and storing what sources point at."""
