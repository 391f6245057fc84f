"""Runs thousands of jobs under a seeded mix of faults, and audits what the jobs themselves saw."""
