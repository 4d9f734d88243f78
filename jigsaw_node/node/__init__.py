"""The always-on process: sources in, maps out, and a checkpoint to come back to."""
