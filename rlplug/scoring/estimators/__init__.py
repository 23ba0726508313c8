"""The ways to find a policy's value. A score uses one."""
