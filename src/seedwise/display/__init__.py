"""Text, terminal tables, HTML and plot style. Nothing here knows the types of seedwise."""
