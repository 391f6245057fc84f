"""Names, writes and reads the logs of jobs and runners."""
