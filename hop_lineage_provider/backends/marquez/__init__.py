"""Marquez. Its graph says which jobs matter; the events that it keeps say everything about them."""
