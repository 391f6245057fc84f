"""Turns the text of specs and settings into trees of plain values."""
