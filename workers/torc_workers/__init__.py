"""Unattended duties for torc, as an arq worker."""
