"""The checks of `rlplug check`, for a plugin's own tests.

from rlplug.testing import assert_conforms

def test_my_agent_conforms():
    assert_conforms("my-agent")
"""

from rlplug.testing.checking import assert_conforms, check
from rlplug.testing.isolation import isolated_registry

__all__ = ["assert_conforms", "check", "isolated_registry"]
