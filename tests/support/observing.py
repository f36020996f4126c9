"""What an operator shows of itself."""

import json
import time

import urllib3
from prometheus_client.parser import text_string_to_metric_families


def get(url, *, timeout=60, **options):
    return urllib3.request("GET", url, retries=False, timeout=timeout, **options)


def answers(url):
    try:
        return get(url, timeout=30).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def samples(operator, metric, **labels):
    """The samples of a metric that have these labels."""
    return [
        sample
        for family in text_string_to_metric_families(operator.metrics())
        for sample in family.samples
        if sample.name == metric and labels.items() <= sample.labels.items()
    ]


def total(operator, metric, **labels):
    return sum(sample.value for sample in samples(operator, metric, **labels))


def log_lines(operator):
    *lines, _unfinished = operator.log.read_bytes().split(b"\n")
    return [json.loads(line) for line in lines]


def eventually(probe, timeout=120):
    """Poll what cannot be watched, and return the first true answer."""
    deadline = time.monotonic() + timeout
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"waited {timeout}s in vain"
        time.sleep(0.1)
    return answer
