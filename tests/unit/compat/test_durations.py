import pytest

from trimtab.compat.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds", "printed"),
    [
        ("0", 0, "0s"),
        ("60s", 60, "1m0s"),
        ("1h", 3600, "1h0m0s"),
        ("1.5h30s", 5430, "1h30m30s"),
        ("100h", 360000, "100h0m0s"),
        ("10s", 10, "10s"),
        ("1s100ms", 1.1, "1.1s"),
        (".25s", 0.25, "250ms"),
        ("-1500us", -0.0015, "-1.5ms"),
        ("20us", 20e-6, "20\N{MICRO SIGN}s"),
        ("7ns", 7e-9, "7ns"),
    ],
)
def test_durations_read_and_print_as_in_go(text, seconds, printed):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == printed


@pytest.mark.parametrize("text", ["", "5", "1d", "s", "1m ", "1m-1s", "1e3s", "9999999h"])
def test_what_go_refuses_is_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|limit"):
        parse_duration(text)
