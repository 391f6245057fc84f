"""The examples of the release, from its README, docs and examples/, work with the present code."""

import re
import shutil

import pytest

from tests.cluster.schedulers import StandIn
from tests.released.installation import assert_kept
from tests.support import TIMEOUT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("released_docs")]


def blocks(page, languages):
    """The code blocks of a page in any of the `languages`, a pattern."""
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.M | re.S)


def torc_lines(page):
    """The arguments of each `torc` command in the shell blocks of a page."""
    return re.findall(r"^(?:\$ )?torc ([^|>\n]*)", "".join(blocks(page, "sh|console")), re.M)


def save_named_files(page, folder):
    """Write out the blocks whose first line is a comment with a file's name."""
    for block in blocks(page, r"\w+"):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (folder / named[1]).write_text(block)


def test_the_readme(release, present):
    save_named_files(release / "README.md", present.cwd)
    present.env = {"PATH": present.env["PATH"], "TORC_HOME": str(present.cwd / "home")}
    run, status, logs, dashboard, stop = torc_lines(release / "README.md")
    try:
        printed = present.each([run, status, logs])
        assert printed[logs] == "reporting\n"
        link = present.start(dashboard.split()[0], "--port", 0).stdout.readline()
        assert link.startswith("Dashboard: http://127.0.0.1:")
    finally:
        present.each([stop])


def test_specs_make_the_same_workflows(release, released, present):
    specs = [*release.glob("examples/*/labeled_jobs.*"), *release.glob("examples/*/*.yaml")]
    specs = sorted({spec for spec in specs if spec.name != "torc.yaml"})
    for page in sorted(release.glob("docs/*.md")):
        for language in ("yaml", "kdl"):
            for block in blocks(page, language):
                if re.search(r"^(jobs:|job |package:|tasks:)", block, re.M):
                    is_unnamed = "jobs:" in block and not re.search("^name:", block, re.M)
                    specs.append(present.cwd / f"{page.stem}-{len(specs)}.{language}")
                    specs[-1].write_text(("name: fragment\n" if is_unnamed else "") + block)
    assert len(specs) > 18
    hdl = f"--config {release}/examples/hdl/torc.yaml"
    creations = ["limits set vcs-licence 1"]
    for workflow, spec in enumerate(specs, 1):
        creations.append(f"{hdl} create {spec} --hold")
        if "tasks:" in spec.read_text():  # While it is unfinished, the next gets other directories.
            creations.append(f"cancel {workflow} --no-prompts")
    reports = [
        f"-f json {report} {workflow}"
        for workflow in range(1, len(specs) + 1)
        for report in ("workflows get", "jobs list --include-relationships", "files list")
    ]
    old, new = (torc.each(creations) and torc.each(reports) for torc in (released, present))
    assert_kept(old, new, {"timestamp"})


def test_settings_files_mean_the_same(release, released, present):
    first_keys = ("namespace:", "runner:", "hpc:", "supervisor:", "# torc.yaml")
    every = [block for page in release.glob("docs/*.md") for block in blocks(page, "yaml")]
    files = [block for block in every if block.startswith(first_keys)]
    assert len(files) == 5
    for text in files:
        (present.cwd / "named.yaml").write_text(text)
        old, new = (torc.settings("--config named.yaml") for torc in (released, present))
        assert_kept(old, new, {"namespace"})


def test_commands_on_stored_workflows(release, present):
    """The pages speak of workflows 1 and 7 and of jobs up to 42, so these are made first."""
    docs, slurm = release / "docs", StandIn(present.cwd / "stand-in")
    slurm.behave(hold=True)
    present.env |= {"STAND_IN": str(slurm.folder), "PATH": f"{slurm.folder}:{present.env['PATH']}"}
    sweep = "name: s\njobs: [{name: 'j{i}', command: 'true', parameters: {i: '1:7'}}]"
    (present.cwd / "spec.yaml").write_text(sweep)
    chip, classes = blocks(docs / "resource-tags.md", "yaml")
    (present.cwd / "chip.yaml").write_text(chip)
    (present.cwd / "classes.yaml").write_text(classes)
    (present.cwd / "other.json").write_text(f'{{"url": "{present.env["TORC_API_URL"]}"}}')
    present.each([*["create spec.yaml"] * 7, "run 6"])

    pages = ["clusters", "configuration", "labels", "monitoring", "reruns", "scheduling"]
    lines = [line for page in pages for line in torc_lines(docs / f"{page}.md")]
    lines += [f"--config classes.yaml {line}" for line in torc_lines(docs / "resource-tags.md")]
    stays = re.compile(r"(^|yaml )(run|watch|dashboard)\b|--follow")
    ending = [line for line in lines if not stays.search(line)]
    assert len(ending) > 15
    present.each(ending)
    present.each([f"{line.partition('#')[0]} --help" for line in lines if stays.search(line)])
    assert present.json("jobs", "get", 12).get("labels") is None
    assert slurm.calls("sbatch")


def test_the_python_page(release, present):
    page = release / "docs/python.md"
    printed = present.run_python("-c", "\n".join(blocks(page, "python")))
    assert printed + "\n" == "".join(blocks(page, "text"))


def test_why_job(release, present):
    (call,) = re.findall(r"In Python, use `(.*?)`", (release / "docs/monitoring.md").read_text())
    present.create([{"name": "a", "command": "true"}])
    script = f"import torc.client.why; client, job_id = torc.Client(), 1; print({call}.kind)"
    assert present.run_python("-c", script) == "no_runner"


def test_the_dynamic_jobs_page(release, present):
    save_named_files(release / "docs/dynamic-jobs.md", present.cwd)
    present("run", "halve.yaml")
    assert (present.cwd / "steps.txt").read_text() == "1.0\n0.5\n"
    present("run", present.spec([{"name": "fan_out", "command": "bash fan_out.sh"}]))
    assert (present.cwd / "merged").read_text() == "1\n2\n"
    assert "1 passed" in present.run_python("-m", "pytest", "-q", "test_halve.py")
    assert present.run_python("squares.py") == "14"


@pytest.mark.parametrize(
    ("name", "output", "last_line"),
    [
        ("csv_sweep", "payments/all.txt", "study 231.75"),
        ("files_and_data", "powers/report.txt", "3025"),
        ("retries", "retries.log", "attempt 3"),
    ],
)
def test_an_example_spec(release, present, name, output, last_line):
    present("run", release / f"examples/yaml/{name}.yaml")
    assert (present.cwd / output).read_text().splitlines()[-1] == last_line


def test_the_labeled_example(release, present):
    present("create", release / "examples/yaml/labeled_jobs.yaml")
    labeled = present.start("run", 1, "--label", "windows,gpu", "--persistent")
    present("run", 1)
    assert labeled.wait(TIMEOUT) == 0
    assert present.json("status", 1)["jobs_by_status"]["completed"] == 6


def test_the_optimisation_example(release, present):
    shutil.copytree(release / "examples/optimise", present.cwd, dirs_exist_ok=True)
    present.start("run", "--label", "solver", "--persistent")
    present("run", "optimise.yaml")
    assert '"thickness_cm": 16.7' in (present.cwd / "results/best.json").read_text()


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_the_hdl_example(release, present):
    shutil.copytree(release / "examples/hdl", present.cwd, dirs_exist_ok=True)
    present("run", "flow.yaml")
    assert "PASS: count is 44" in (present.cwd / "rundir/count_to_300/sim.log").read_text()
