"""Prints a pendulum's length and mean period, from a file of times for ten swings."""

import sys
from pathlib import Path
from statistics import mean

length_cm, readings = int(sys.argv[1]), Path(sys.argv[2])
ten_swings = [float(line) for line in readings.read_text().split()]
print(length_cm / 100, mean(ten_swings) / 10)
