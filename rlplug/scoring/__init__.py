"""The value, optimum and gap of a policy on a task. It knows no folder."""
