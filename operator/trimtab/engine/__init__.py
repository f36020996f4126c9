"""Apply, adopt, wait, prune and diff. Knows nothing of charts."""
