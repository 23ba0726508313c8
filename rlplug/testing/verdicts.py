"""How a check ends."""

from collections.abc import Callable
from typing import Any

from rlplug.errors import describe


class Failed(Exception):
    """What was seen, as a fact. Its causes are given apart, since they are only likely."""

    def __init__(self, seen: str, *causes: str) -> None:
        self.seen, self.causes = seen, causes
        likely = f". Likely cause{'s' * (len(causes) > 1)}: {'; or '.join(causes)}."
        super().__init__(seen + likely * bool(causes))


class Skipped(Exception):
    """The message says why the check does not apply."""


class Noted(Exception):
    """The message says what a user should know. It fails nothing."""


def verdict(name: str, check: Callable[[], object]) -> dict[str, Any]:
    status, detail = "pass", None
    try:
        check()
    except Skipped as reason:
        status, detail = "skip", str(reason)
    except Noted as remark:
        status, detail = "note", str(remark)
    except Failed as diagnosis:
        status, detail = "fail", str(diagnosis)
    except Exception as error:
        status, detail = "fail", f"{describe(error)}."
    return {"name": name, "status": status, "ok": status != "fail", "detail": detail}
