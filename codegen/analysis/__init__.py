"""Step 2: find out what a body touches. What cannot be proved is unknown, never an error."""
