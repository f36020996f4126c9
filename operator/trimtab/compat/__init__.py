"""Pure equivalents of behaviour that Helm, Flux and Kubernetes have in Go."""
