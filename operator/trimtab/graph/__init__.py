"""Templates, order, rollout and roll-up of composed resources."""
