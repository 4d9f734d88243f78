"""Show how the learning is going: a page, a figure and the terminal."""

DEFAULT_PORT = 5580
