"""Prints the acceleration of gravity, from files that each hold a length and a period."""

import sys
from math import pi, sqrt
from pathlib import Path
from statistics import mean, stdev

pendulums = [map(float, Path(path).read_text().split()) for path in sys.argv[1:]]
estimates = [4 * pi**2 * length / period**2 for length, period in pendulums]
print(f"g = {mean(estimates):.2f} +/- {stdev(estimates) / sqrt(len(estimates)):.2f} m/s^2")
