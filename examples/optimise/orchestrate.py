"""One round: narrow the range around the best thickness so far, and try points within it."""

import json
from pathlib import Path

from torc import Orchestrator, SpawnJobModel

POINTS = 5
TOLERANCE_CM = 2


def main() -> None:
    orchestrator = Orchestrator.from_env(lineage_fallback="wall")
    generation = orchestrator.generation
    low, high = 0.0, 60.0

    if state := orchestrator.state:
        cost, best = min(
            (float(Path(path).read_text()), thickness) for path, thickness in state["tried"].items()
        )
        if state["step"] < TOLERANCE_CM:
            answer = {"thickness_cm": round(best, 1), "cost": round(cost, 1)}
            Path("results/best.json").write_text(json.dumps(answer))
            orchestrator.converge(state=answer)
            return
        low, high = best - state["step"], best + state["step"]

    step = (high - low) / (POINTS + 1)
    simulations, tried = [], {}
    for point in range(1, POINTS + 1):
        name = f"simulate_{generation}_{point}"
        output, thickness = f"results/{name}.txt", low + point * step
        tried[output] = thickness
        simulations.append(
            SpawnJobModel(
                name=name,
                command=f"python simulate.py {thickness} {output}",
                resource_requirements="simulation",
                labels=["solver"],
            )
        )
    next_round = SpawnJobModel(
        name=f"orchestrate_{generation + 1}",
        command="python orchestrate.py",
        depends_on=[job.name for job in simulations],
    )
    orchestrator.spawn([*simulations, next_round], state={"tried": tried, "step": step})


if __name__ == "__main__":
    main()
