import random
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.store.helpers import Player, create, graph, job
from torc.services.graphs.diagrams import dot, mermaid
from torc.services.graphs.outline import outline_of_spec, outline_of_workflow
from torc.store import Edit

SWEPT = [
    {"name": "prepare", "command": "true"},
    {"name": "sim_{i}", "command": "true", "parameters": {"i": "1:500"}, "depends_on": ["prepare"]},
    {"name": "end", "command": "true", "labels": ["gpu"], "depends_on_regexes": ["sim_.*"]},
]
ODD_NAMES = ['a"]; b --> c', "<b>&amp;</b>", "back\\n\\", "`x` _y_ #35;", "%%{init}%%\n\x1b[2J"]


def test_a_spec_is_drawn_with_its_sweep_as_one_node(torc):
    assert torc("graph", torc.spec(SWEPT)).stdout.splitlines() == [
        "flowchart LR",
        '    n0["prepare"]',
        '    n1[["sim_{i}<br>500 jobs"]]',
        '    n2["end<br>labels: gpu"]',
        "    n0 --> n1",
        "    n1 --> n2",
    ]


def test_a_stored_workflow_shows_its_states(torc, store):
    workflow = torc.create(SWEPT)
    player = Player(store, workflow, cpus=2)
    player.claim()
    player.finish("prepare")
    assert r'"sim_{i}\n498 ready, 2 running"' in torc("graph", workflow, "--dot").stdout
    assert torc.json("graph", workflow)["nodes"][0]["jobs_by_status"] == {"completed": 1}
    assert "there is no workflow 9" in torc("graph", 9, code=1).stderr


def test_names_stay_text_in_mermaid():
    _, *lines = mermaid(outline_of_spec(graph(*map(job, ODD_NAMES))))
    assert [line.split("[", 1)[1] for line in lines] == [
        '"a#34;#93;#59; b --#62; c"]',
        '"#60;b#62;#38;amp#59;#60;/b#62;"]',
        '"back#92;n#92;"]',
        '"#96;x#96; #95;y_ #35;35#59;"]',
        '"#37;#37;{init}#37;#37;#92;n#92;x1b#91;2J"]',
    ]


def test_graphviz_draws_names_as_they_are():
    program = shutil.which("dot") or pytest.skip("graphviz is not installed")
    text = "\n".join(dot(outline_of_spec(graph(*map(job, ODD_NAMES)))))
    svg = subprocess.run([program, "-Tsvg"], input=text, text=True, capture_output=True, check=True)
    drawn = [each.text for each in ElementTree.fromstring(svg.stdout).findall(".//{*}text")]
    assert drawn == [*ODD_NAMES[:-1], r"%%{init}%%\n\x1b[2J"]


def test_too_many_jobs_are_joined_by_name_and_then_by_place():
    pairs = [each for i in range(9) for each in (job(f"a{i}"), job(f"b{i}", [f"a{i}"]))]
    made = graph(*pairs, job("top1", ["b8"]))
    assert len(outline_of_spec(made).nodes) == 19
    by_name = outline_of_spec(made, 3)
    assert [node[:2] for node in by_name.nodes] == [("a#", 9), ("b#", 9), ("top1", 1)]
    assert by_name.edges == [(0, 1), (1, 2)]
    by_place = outline_of_spec(made, 2)
    assert [node[:2] for node in by_place.nodes] == [("a# … b#", 18), ("top1", 1)]
    assert by_place.edges == [(0, 0), (0, 1)]


def test_deleted_jobs_are_left_out(store):
    workflow = create(store, job("a"), job("b"), job("c", ["a", "b"]))
    store.jobs.delete(workflow, [0])
    outline = outline_of_workflow(store, workflow)
    assert ([node.name for node in outline.nodes], outline.edges) == (["b", "c"], [(0, 1)])


def test_a_stored_graph_has_the_outline_of_its_spec(store):
    choose = random.Random(1)
    wide = [f"wide{i}" for i in range(9000)]
    jobs = [*map(job, wide), *(job(f"after{i}", wide[::2]) for i in range(3))]
    for letter in "abcdefghijklmnop":
        jobs.append(job(letter, [name for name, *_ in choose.sample(jobs[-8:], 3)]))
    made = graph(*jobs)
    assert outline_of_workflow(store, store.workflows.create(made)) == outline_of_spec(made)


def test_edited_dependencies_replace_the_old(store):
    workflow = create(store, job("a"), job("b"), job("c", ["a"]), job("d", ["a"]), hold=True)
    store.jobs.edit(workflow, [2], Edit(dependencies=(1,)))
    assert outline_of_workflow(store, workflow).edges == [(0, 3), (1, 2)]
