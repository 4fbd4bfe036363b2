"""Gather results and render them for the terminal, a browser or a notebook."""
