"""The JSON routes and the built page."""
