"""What the commands return."""

from typing import Any

from rlplug.core.result_tables import as_html


class Result(dict[str, Any]):
    """What `--json` prints. Keys are attributes too: `result.gap`, and `result["return"]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _repr_html_(self) -> str:
        return as_html(self)
