"""After a rerun that succeeds, the files are what a fresh run makes, and no more ran than had to.

`TORC_TEST_SEEDS=400` tries more studies in the slow test.
"""

import os
import random
import shutil

import pytest

from tests.reruns.study import VALUES, Study, read, write
from tests.support import wait_until
from torc.model.states import JobStatus

FAULTS = {
    "failure": "exit 1",
    "interrupt": "kill -INT $PPID; sleep 60",
    "kill": "kill -KILL $PPID; sleep 60",
}


class Trial:
    def __init__(self, seed, client, torc, faults):
        self.rng, self.client, self.torc, self.faults = random.Random(seed), client, torc, faults
        self.root, self.study = torc.cwd, Study.random(self.rng)
        self.folder = self.root / "work"
        self.study.write_sources(self.folder)
        self.workflow = client.create(self.study.spec(), workdir=self.folder)
        self.last = {}
        """The sources and outputs of each step's last success, unless it is sure to run again."""
        self.doubtful = set()
        """Steps that may run although current, such as those that an unfinished run had begun."""
        self.rounds = 0

    def play(self, rounds):
        self.run_and_check()
        for _ in range(rounds):
            spec = self.edit()
            fault = self.rng.choice([None, None, *self.faults])
            self.rerun(spec)
            self.run_and_check(fault)
        self.rerun()
        self.run_and_check()
        assert self.client.rerun(self.workflow, dry_run=True).reasons == {}

    def rerun(self, spec=None):
        reasons = self.client.rerun(self.workflow, spec=spec).reasons
        for job in self.client.jobs(self.workflow):
            step = next(step for step in self.study.steps if step.name == job.name)
            print(f"{step}: {job.status}; {reasons.get(job.index)}")  # Shown if the test fails.

    def edit(self):
        """Make a few edits, and return the spec if it is to be applied."""
        rng, study, has_spec = self.rng, self.study, False
        outputs = [name for step in study.steps for name in step.outputs] or ["none"]
        by_hand = {}
        for _ in range(rng.randint(1, 3)):
            match rng.choice(["spec", "spec", "source", "source", "data", "delete", "tamper"]):
                case "spec":
                    study.edit_spec(rng)
                    has_spec = True
                case "source":  # Often the same value, which only touches the file.
                    study.sources[rng.choice(list(study.sources))] = rng.randrange(VALUES + 1)
                    study.write_sources(self.folder)
                case "data":
                    row = rng.choice(self.client.user_data.all(self.workflow))
                    name, value = row.value.name, rng.randrange(2 * VALUES)
                    study.data[name] = by_hand[name] = value
                    self.client.user_data.update(row.id, data=value)
                case "delete":
                    path = self.folder / rng.choice(outputs)
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
                case "tamper":
                    write(self.folder, rng.choice(outputs), rng.randrange(VALUES))
        # A spec that replaces a stored value runs its readers, even if it brings back the old one.
        replaced = {name for name, value in by_hand.items() if study.data[name] != value}
        self.doubtful |= {step.name for step in study.steps if replaced.intersection(step.data)}
        return study.spec() if has_spec else None

    def run_from_scratch(self):
        self.rounds += 1
        folder = self.root / f"fresh{self.rounds}" / "work"
        self.study.write_sources(folder)
        workflow = self.client.create(self.study.spec(), workdir=folder)
        self.client.run(workflow, max_parallel_jobs=3)
        assert self.has_succeeded(workflow)
        return folder

    def has_succeeded(self, workflow):
        return self.client.workflow(workflow).counts[JobStatus.COMPLETED] == len(self.study.steps)

    def must_run(self, fresh):
        names = set()
        for step in self.study.steps:
            now = self.study.sources_of(step, fresh), self.outputs_of(step)
            if self.last.get(step.name) != now or names & set(step.after):
                names.add(step.name)
        return names

    def may_run(self, required):
        names = required | self.doubtful
        for step in self.study.steps:
            if names & self.study.followed_by(step):
                names.add(step.name)
        return names

    def outputs_of(self, step):
        return [read(self.folder, name) for name in step.outputs]

    def run_and_check(self, fault=None):
        fresh = self.run_from_scratch()
        required = self.must_run(fresh)
        allowed = self.may_run(required)
        began, ended = self.run(fault, required)
        print(f"with {fault}, {sorted(began)} began and {sorted(ended)} ended\n")
        assert began <= allowed, f"ran needlessly: {began - allowed}"
        for step in self.study.steps:
            if step.name in began or ended.intersection(step.after):
                self.last.pop(step.name, None)
            if step.name in ended:
                self.last[step.name] = self.study.sources_of(step, fresh), self.outputs_of(step)
        if self.has_succeeded(self.workflow):
            assert ended >= required, f"did not run: {required - ended}"
            for step in self.study.steps:
                for name in [*step.outputs, f"{step.name}.side"]:
                    assert read(self.folder, name) == read(fresh, name), name
            self.doubtful = set()
        else:
            assert fault
            # One that had ended may not have been reported.
            self.doubtful = allowed if fault != "failure" else allowed - ended

    def run(self, fault, required):
        """Run the workflow, with a fault in one step. Returns the steps that began, and ended."""
        (log := self.root / "log").write_text("")
        trap = self.root / f"{self.rng.choice(sorted(required) or ['none'])}.fault"
        if fault:
            trap.write_text(FAULTS[fault])
        if fault in (None, "failure"):
            self.client.run(self.workflow, max_parallel_jobs=3)
        else:
            self.torc("run", self.workflow, "-j", 3, code=None)
            wait_until(lambda: not self.client.workflow(self.workflow).counts[JobStatus.RUNNING])
        trap.unlink(missing_ok=True)
        entries = [line.split() for line in log.read_text().splitlines()]
        return ({name for word, name in entries if word == each} for each in ("began", "ended"))


@pytest.mark.parametrize("seed", range(4))
def test_reruns_of_edited_studies(seed, client, torc):
    Trial(seed, client, torc, ["failure"]).play(5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 100 + int(os.environ.get("TORC_TEST_SEEDS", 10))))
def test_reruns_of_edited_studies_whose_runners_are_killed(seed, client, torc):
    Trial(seed, client, torc, list(FAULTS)).play(6)
