"""Step 1: read a spec, and refuse one that makes no sense."""
