"""What the operator would do, found by its own code and without writing anything."""
