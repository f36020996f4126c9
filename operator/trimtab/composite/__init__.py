"""Assert and prune the children of any parent."""
