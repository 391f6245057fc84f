"""Decides which allocations a set of jobs needs."""
