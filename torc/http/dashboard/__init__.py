"""Serves the web dashboard, and the metrics for Prometheus."""
