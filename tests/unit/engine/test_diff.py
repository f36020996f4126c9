import jsonpatch
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.compat.mergepatch import same
from trimtab.engine.diff import differences

KEYS = st.sampled_from(["a", "b", "a/b", "~", "0"])
VALUES = st.recursive(
    st.sampled_from([0, 1, True, False, "", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, min_size=1, max_size=3)
    ),
    max_leaves=8,
)


def with_spec(spec, **metadata):
    return {"metadata": metadata, "spec": spec}


@given(VALUES, VALUES)
@settings(max_examples=300)
def test_the_differences_are_a_patch_from_live_to_wanted(old, new):
    patch = [change.as_patch() for change in differences(with_spec(old), with_spec(new))]

    assert same(jsonpatch.apply_patch(with_spec(old), patch), with_spec(new))


def test_status_and_the_servers_metadata_never_differ():
    live = with_spec({}, uid="1", labels={"a": "1"}) | {"status": {"ready": 1}}

    changes = differences(live, with_spec({}, uid="2", labels={"a": "2"}))

    assert [change.path for change in changes] == ["/metadata/labels/a"]


def test_an_ignored_pointer_covers_what_is_below_it_and_a_parent_that_holds_nothing_else():
    wanted = with_spec({"a": {"b": 2}, "c": {"d/e": 1}, "f": 2})

    changes = differences(with_spec({"a": {"b": 1}, "f": 1}), wanted, ["/spec/a", "/spec/c/d~1e"])

    assert [change.path for change in changes] == ["/spec/f"]
