"""Process 4: watch the picture move through the map, and solve for every signal's direction."""
