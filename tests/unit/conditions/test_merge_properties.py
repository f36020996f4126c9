import copy
import functools

from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.conditions import merge as merge_at

merge = functools.partial(merge_at, now="2030-01-01T00:00:00Z")
seeded = settings(max_examples=100)

TYPES = st.sampled_from("ABCD")
TYPE_SETS = st.frozensets(TYPES)
CONDITIONS = st.lists(
    st.builds(
        dict,
        type=TYPES,
        status=st.sampled_from(["True", "False"]),
        reason=st.sampled_from(["One", "Two"]),
        observedGeneration=st.integers(1, 2),
        lastTransitionTime=st.sampled_from(["2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"]),
        extra=st.builds(list),
    ),
    unique_by=lambda entry: entry["type"],
    max_size=4,
)


@st.composite
def situations(draw):
    """Live, base and desired. Often live is base, as when nobody else has written."""
    base = draw(CONDITIONS)
    return draw(st.just(copy.deepcopy(base)) | CONDITIONS), base, draw(CONDITIONS)


def types(conditions):
    return [entry["type"] for entry in conditions]


def only(conditions, kept):
    return [entry for entry in conditions if entry["type"] in kept]


@seeded
@given(situations(), TYPE_SETS, TYPE_SETS)
def test_a_writer_that_changed_nothing_changes_nothing(situation, foreign, removable):
    live, base, _ = situation
    assert merge(live, base, base, foreign=foreign, removable=removable) == live


@seeded
@given(situations(), TYPE_SETS, TYPE_SETS)
def test_merging_again_changes_nothing(situation, foreign, removable):
    live, base, desired = situation
    once = merge(live, base, desired, foreign=foreign, removable=removable)
    again = merge_at(once, base, desired, foreign=foreign, removable=removable, now="later")
    assert again == once


@seeded
@given(situations(), TYPE_SETS, TYPE_SETS)
def test_foreign_types_are_untouched(situation, foreign, removable):
    merged = merge(*situation, foreign=foreign, removable=removable)
    assert only(merged, foreign) == only(situation[0], foreign)


@seeded
@given(situations(), TYPE_SETS)
def test_types_are_unique_keep_their_order_and_go_only_if_removable(situation, removable):
    live, merged = types(situation[0]), types(merge(*situation, removable=removable))
    survivors = [name for name in live if name in merged]
    assert len(set(merged)) == len(merged)
    assert merged[: len(survivors)] == survivors
    assert set(live) - set(merged) <= removable


@seeded
@given(situations())
def test_the_time_moves_exactly_when_the_status_does(situation):
    live = {entry["type"]: entry for entry in situation[0]}
    for entry in merge(*situation):
        held = live.get(entry["type"], {})
        moved = entry["lastTransitionTime"] != held.get("lastTransitionTime")
        assert moved == (entry["status"] != held.get("status"))


@seeded
@given(situations(), TYPE_SETS)
def test_inputs_are_neither_changed_nor_shared(situation, removable):
    before = copy.deepcopy(situation)
    for entry in merge(*situation, removable=removable):
        entry["extra"].append("written")
        entry.clear()
    assert situation == before


@seeded
@given(situations(), TYPE_SETS, TYPE_SETS)
def test_writers_of_different_types_agree_in_any_order(situation, first, removable):
    live, base, desired = situation
    second = set("ABCD") - first

    def write(onto, own):
        return merge(onto, base, only(desired, own), removable=removable & own)

    one, other = write(write(live, first), second), write(write(live, second), first)
    assert {e["type"]: e for e in one} == {e["type"]: e for e in other}
