import pytest

from trimtab.compat.selectors import LabelSelector

LABELS = {"app": "web", "example.com/tier": "3", "empty": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web", True),
        ("app == web, example.com/tier", True),
        ("app=web,missing", False),
        ("app!=web", False),
        ("missing!=web", True),
        ("app in (db, web),!missing", True),
        ("app notin (db,web)", False),
        ("missing notin (db)", True),
        ("!app", False),
        ("empty=", True),
        ("example.com/tier>2", True),
        ("example.com/tier<2", False),
        ("app>2", False),
    ],
)
def test_a_selector_matches_as_kubernetes_does(text, matches):
    assert LabelSelector.parse(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["=web", "app in web", "app=web,", "a b", "app>x", "app in (a"])
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match="is not a label selector"):
        LabelSelector.parse(text)
