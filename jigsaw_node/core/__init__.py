"""The paper's three processes, on arrays only: correlate, lay out, select dyads."""
