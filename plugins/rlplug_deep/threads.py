"""Where torch runs: its device, and its global settings, changed for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.distributions import Distribution


def device_fault(device: str) -> str | None:
    """Why torch cannot use `device` on this machine, if it cannot."""
    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"torch cannot use the device {device!r}: {reason}"
    return None


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Left alone, torch takes every core, and checks the arguments of each distribution."""
    before, checks = torch.get_num_threads(), Distribution._validate_args
    if before != threads:
        torch.set_num_threads(threads)
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(checks)
        if before != threads:
            torch.set_num_threads(before)
