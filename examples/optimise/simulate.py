"""Stands in for a solver: writes the lifetime cost of a wall with so many cm of insulation."""

import sys
from pathlib import Path

thickness, output = float(sys.argv[1]), Path(sys.argv[2])
material, heating = 2 * thickness, 800 / (thickness + 3)
output.parent.mkdir(exist_ok=True)
output.write_text(str(material + heating))
