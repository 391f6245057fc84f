"""Serves the original Torc's HTTP API, by calling the methods of `DefaultApi`."""
