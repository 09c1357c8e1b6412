"""Step 3: decide everything that the templates lay out."""
