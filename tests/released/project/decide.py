"""Spawns three rounds. The second orchestrator fails after its call, unless it is mended."""

import os
import sys

from torc import Orchestrator, SpawnJobModel

orchestrator = Orchestrator.from_env(lineage_fallback="loop")
generation, seen = orchestrator.generation, orchestrator.state or []
if generation == 3:
    orchestrator.converge(state=seen)
    sys.exit()
work = SpawnJobModel(name=f"work_{generation}", command="sh note")
decide = SpawnJobModel(
    name=f"decide_{generation + 1}", command="python decide.py", depends_on=[work.name]
)
orchestrator.spawn([work, decide], state=[*seen, generation])
sys.exit(generation == 1 and "MENDED" not in os.environ)
