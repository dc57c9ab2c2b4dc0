"""Files: a conversation's own, the team folder, and turning either into text."""
