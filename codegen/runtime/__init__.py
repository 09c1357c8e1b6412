"""Step 6: build a generated library and call it from Python."""
