import pytest

import rlplug
from rlplug.core.values import Typed, parse_count


@pytest.mark.parametrize("text", ["50000", "50_000", "5e4", "50k", "50K", "0.05M", 50000, 5e4])
def test_counts_are_read_as_people_write_them(text):
    assert parse_count(text) == 50_000


@pytest.mark.parametrize("text", ["1.5", "-1", "lots", "", "nan", "1e99", "50,000", True])
def test_what_is_no_count_is_refused(text):
    with pytest.raises(rlplug.InputError, match="whole number"):
        parse_count(text)


class Options(rlplug.Config):
    label: str = ""
    size: int = 1
    """How large."""
    widths: tuple[int, ...] = ()
    flag: bool = True


def test_typed_text_becomes_what_the_option_declares():
    typed = {"label": "1.50", "size": "2k", "widths": "8", "flag": "False"}
    options = Options.checked({name: Typed(text) for name, text in typed.items()}, "it")
    assert options == Options(label="1.50", size=2000, widths=(8,), flag=False)


def test_a_docstring_is_the_help():
    assert Options.options()[1] == {"name": "size", "default": 1, "help": "How large."}


@pytest.mark.parametrize(
    ("text", "progress", "visits", "rate"),
    [
        (0.1, 0.7, 9, 0.1),
        ("visits:0.5", 0.7, 16, 0.25),
        ("linear:1:0.2:0.5", 0.25, 1, 0.6),
        ("linear:1:0.2:0.5", 0.9, 1, 0.2),
        ("geometric:1:0.01", 0.5, 1, 0.1),
    ],
)
def test_schedules_follow_their_formulas(text, progress, visits, rate):
    assert rlplug.Schedule(text).at(progress, visits) == pytest.approx(rate)
