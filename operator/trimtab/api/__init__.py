"""The resources' models, from which the CRDs are generated."""
