"""The release that most benchmarks install."""

# Scaled to zero, so that the work is the controller's and not the Pods'.
IDLE = {"replicaCount": 0}


def podinfo(bench, group, count, values=IDLE, **spec):
    return bench.releases(group, count, "podinfo", values=values, **spec)


def pods_that(**asked):
    return {"podAnnotations": {f"sandbox.trimtab.dev/{k}": str(v) for k, v in asked.items()}}
