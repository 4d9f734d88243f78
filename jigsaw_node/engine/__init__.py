"""When each process runs, and what is believed."""
