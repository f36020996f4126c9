from datetime import UTC, datetime

import pytest

from trimtab.conditions import merge
from trimtab.conditions.threeway import merge_with_habits

THEN, NOW = "2020-01-01T00:00:00Z", "2030-01-01T00:00:00Z"


def c(status="True", *, type="A", reason="Why", generation=1, at=THEN):
    return {
        "type": type,
        "status": status,
        "reason": reason,
        "message": "",
        "observedGeneration": generation,
        "lastTransitionTime": at,
    }


B, C = c(type="B"), c(type="C")
FOREIGN, REMOVABLE = {"foreign": ["A"]}, {"removable": ["A"]}

# name: base, desired, live, options, result
ROWS = {
    "foreign is not changed": ([c()], [c("False")], [c()], FOREIGN, [c()]),
    "foreign is not added": ([], [c()], [], FOREIGN, []),
    "foreign is not removed": ([c()], [], [c()], FOREIGN | REMOVABLE, [c()]),
    "removable is removed": ([c()], [], [c(at=NOW), B], REMOVABLE, [B]),
    "removable stays if rewritten": ([c()], [], [c("False")], REMOVABLE, [c("False")]),
    "removable stays if never read": ([], [], [c()], REMOVABLE, [c()]),
    "left out stays": ([c()], [], [c()], {}, [c()]),
    "unchanged yields to live": ([c()], [c(at=NOW)], [c("False")], {}, [c("False")]),
    "unchanged is not brought back": ([c()], [c()], [], {}, []),
    "a newer verdict stands": ([c()], [c("False")], [c(generation=2)], {}, [c(generation=2)]),
    "a restored backup stays writable": ([c(generation=9)], [c()], [c(generation=9)], {}, [c()]),
    "changed keeps its place": ([c()], [c("False")], [B, c(), C], {}, [B, c("False", at=NOW), C]),
    "changed beats a rival of its generation": (
        [c()],
        [c(reason="Mine")],
        [c(reason="Theirs")],
        {},
        [c(reason="Mine")],
    ),
    "new is appended in desired order": (
        [],
        [C, c()],
        [B],
        {},
        [B, c(type="C", at=NOW), c(at=NOW)],
    ),
}


@pytest.mark.parametrize(("base", "desired", "live", "options", "result"), ROWS.values(), ids=ROWS)
def test_each_rule_decides_as_documented(base, desired, live, options, result):
    assert merge(live, base, desired, now=NOW, **options) == result


def test_the_time_of_a_transition_may_be_a_datetime_and_defaults_to_the_present():
    (given,) = merge(None, None, [c()], now=datetime(2030, 1, 1, tzinfo=UTC))
    before = datetime.now(UTC).replace(microsecond=0)
    (present,) = merge(None, None, [c()])

    assert given["lastTransitionTime"] == NOW
    assert before <= datetime.fromisoformat(present["lastTransitionTime"]) <= datetime.now(UTC)


def test_on_flux_kinds_a_new_reason_moves_the_time_and_the_result_is_sorted():
    live = [c(type=name) for name in ("B", "Ready", "A", "Reconciling", "Stalled")]

    merged = merge_with_habits(live, live, [c(reason="Other")], (), (), NOW, flux=True)

    assert [entry["type"] for entry in merged] == ["Stalled", "Reconciling", "Ready", "A", "B"]
    assert merged[3] == c(reason="Other", at=NOW)


def test_misuse_is_refused_by_name():
    with pytest.raises(ValueError, match="with a type"):
        merge([], [], [{"status": "True"}])
    with pytest.raises(TypeError, match="not one string"):
        merge([], [], [], foreign="Ready")
