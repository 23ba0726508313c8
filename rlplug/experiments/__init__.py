"""Many runs: launching them, comparing agents, and tuning one."""
