"""Networks and connections that a test controls."""
