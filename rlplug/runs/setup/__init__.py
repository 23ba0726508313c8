"""From what the user asks for, or from a folder, to a run in memory."""
