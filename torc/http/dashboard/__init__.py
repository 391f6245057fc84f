"""The web dashboard, and the metrics for Prometheus."""
