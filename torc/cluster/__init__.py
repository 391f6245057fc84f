"""Allocations on Slurm and LSF: planning them, keeping track of them, living in one."""
