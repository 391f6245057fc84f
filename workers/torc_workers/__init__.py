"""Runs the supervisor, an arq worker that looks after a namespace's workflows unattended."""
