import pytest

from trimtab.api.kinds import CONFIG_MAP
from trimtab.kube.objects import Ref
from trimtab.runtime.cache import Cache

REF = Ref.to(CONFIG_MAP, "ns", "a")


def state(version, uid="first", name="a", namespace="ns"):
    metadata = {"namespace": namespace, "name": name, "uid": uid, "resourceVersion": str(version)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        pytest.param([("put", 10), ("put", 9)], (10,), id="never goes back"),
        pytest.param([("put", 9), ("put", 10)], (10,), id="versions are numbers"),
        pytest.param(
            [("put", 1), ("put", 3, "second"), ("remove", 2)],
            (3, "second"),
            id="a late deletion spares the successor",
        ),
        pytest.param(
            [("put", 1), ("remove", 3), ("put", 2)], None, id="a late event revives nothing"
        ),
        pytest.param(
            [("put", 1), ("remove", 2), ("refresh", 3)], None, id="nor does the answer to a write"
        ),
        pytest.param(
            [("put", 1), ("remove", 2), ("put", 3)], (3,), id="an object can return to its shard"
        ),
    ],
)
def test_the_cache_holds_the_newest_state(steps, left):
    cache = Cache(CONFIG_MAP)
    for method, *arguments in steps:
        getattr(cache, method)(state(*arguments))
    assert cache.get(REF) == (left and state(*left))


def test_listeners_hear_of_their_scope_until_they_cancel():
    cache = Cache(CONFIG_MAP)
    heard = {REF: [], Ref.to(CONFIG_MAP, "ns"): [], Ref.to(CONFIG_MAP): []}
    listenings = [
        cache.listen(scope, lambda old, new, into=into: into.append(new))
        for scope, into in heard.items()
    ]
    states = [state(1), state(2, name="b"), state(3, namespace="other")]
    for each in states:
        cache.put(each)
    for listening in listenings:
        listening.cancel()
    cache.put(state(4))
    assert list(heard.values()) == [states[:1], states[:2], states]
