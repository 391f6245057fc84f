"""The original Torc's Python client, as a layer over `torc.client`.

An orchestrator imports this in every generation, so models and whatever else a spawn does not
need are imported where they are used.
"""
