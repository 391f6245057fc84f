"""A random study, its random edits, and what a rerun of it has to do."""

from dataclasses import dataclass, field
from pathlib import Path

VALUES = 3
"""So few that a job often makes the same output from other inputs."""


@dataclass
class Step:
    name: str
    constant: int
    inputs: list[str]
    outputs: list[str]
    """A name that ends in `.d` is a folder, whose value is in the file `v`."""
    data: list[str]
    after: list[str]
    """Explicit dependencies, whose undeclared side files it reads."""
    dotted: bool
    """Whether it spells its inputs as `./name`."""

    def definition(self):
        return self.constant, *map(tuple, (self.inputs, self.outputs, self.data, self.after))

    def job(self):
        spelled = [f"dot_{name}" if self.dotted else name for name in self.inputs]
        terms = [str(self.constant), *(f"${{user_data.input.{name}}}" for name in self.data)]
        terms += [f"$(<{_inside(f'${{files.input.{name}}}', name)})" for name in spelled]
        terms += [f"$(<{name}.side)" for name in self.after]
        folders = [f"mkdir -p {name}" for name in self.outputs if name.endswith(".d")]
        lines = [
            f"set -e; echo began {self.name} >> ../log; sum=$(({'+'.join(terms)}))",
            *folders,
            f"if [ -e ../{self.name}.fault ]; then",
            *(f"echo 77 > {_inside(name, name)}" for name in self.outputs[:1]),
            f". ../{self.name}.fault; fi",
            *(
                f"echo $((sum / {place + 1} % {VALUES})) > {_inside(name, name)}"
                for place, name in enumerate(self.outputs)
            ),
            f"echo $sum > {self.name}.side; echo ended {self.name} >> ../log",
        ]
        command = "\n".join(lines)
        return {
            "name": self.name,
            "command": command,
            "output_files": self.outputs,
            "depends_on": self.after,
        }


@dataclass
class Study:
    sources: dict[str, int]
    data: dict[str, int]
    steps: list[Step] = field(default_factory=list)
    made: int = 0

    @classmethod
    def random(cls, rng):
        study = cls({"a": 0, "b": 1, "c.d": 2}, {"rate": 0, "seed": 1})
        for _ in range(rng.randint(4, 9)):
            study.add_step(rng)
        return study

    def add_step(self, rng):
        self.made += 1
        name = f"j{self.made}"
        kinds = rng.choices(["", "", ".d"], k=rng.choice([0, 1, 1, 1, 2]))
        self.steps.append(
            Step(
                name,
                rng.randrange(VALUES),
                _some(rng, self.readable(len(self.steps)), [0, 1, 1, 2, 3]),
                [f"{name}_{place}{kind}" for place, kind in enumerate(kinds)],
                _some(rng, list(self.data), [0, 0, 1]),
                _some(rng, [step.name for step in self.steps], [0, 0, 0, 1]),
                rng.random() < 0.3,
            )
        )

    def edit_spec(self, rng):
        step = self.steps[at := rng.randrange(len(self.steps))]
        match rng.choice(["constant", "constant", "inputs", "add", "remove", "data"]):
            case "constant":
                step.constant += rng.choice([1, VALUES, 2 * VALUES])
            case "inputs":
                step.inputs = _some(rng, self.readable(at), [0, 1, 2])
            case "add":
                self.add_step(rng)
            case "remove" if len(self.steps) > 2:
                del self.steps[at]
                for other in self.steps:
                    other.inputs = [name for name in other.inputs if name not in step.outputs]
                    other.after = [name for name in other.after if name != step.name]
            case "data":
                self.data[rng.choice(list(self.data))] = rng.randrange(2 * VALUES)

    def readable(self, before):
        return [*self.sources, *(name for step in self.steps[:before] for name in step.outputs)]

    def followed_by(self, step):
        """The steps after which one runs again. Naming one writer of its inputs adds them all."""
        writers = {each.name for each in self.steps if set(each.outputs) & set(step.inputs)}
        return writers.union(step.after) if writers & set(step.after) else set(step.after)

    def spec(self):
        names = self.readable(len(self.steps))
        return {
            "name": "study",
            "files": [{"name": name, "path": name} for name in names]
            + [{"name": f"dot_{name}", "path": f"./{name}"} for name in names],
            "user_data": [{"name": name, "data": data} for name, data in self.data.items()],
            "jobs": [step.job() for step in self.steps],
        }

    def write_sources(self, folder):
        for name, value in self.sources.items():
            write(folder, name, value)

    def sources_of(self, step, folder):
        """All that a step's result is made from, when the files are those in `folder`."""
        values = [read(folder, name) for name in step.inputs]
        return step.definition(), values, [self.data[name] for name in step.data]


def write(folder, name, value):
    path = Path(folder, _inside(name, name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{value}\n")


def read(folder, name):
    path = Path(folder, _inside(name, name))
    return path.read_text() if path.exists() else None


def _inside(path, name):
    return f"{path}/v" if name.endswith(".d") else path


def _some(rng, names, counts):
    return sorted(rng.sample(names, min(rng.choice(counts), len(names))))
