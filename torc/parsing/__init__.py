"""Turns the text of specs and settings into trees of plain values, and those into typed ones."""
