"""The three processes of Peters and Drake: correlate, lay out, and select dyads."""
