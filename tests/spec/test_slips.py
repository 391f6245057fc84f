"""Specs that would load, or hang, without doing what their writer meant."""

import pytest

from tests.spec.helpers import graph, job, loaded
from torc.spec import SpecError


@pytest.mark.parametrize(
    ("entry", "top", "words"),
    [
        (job("a", "echo {i}"), {"parameters": {"i": "1:3"}}, "list it in 'use_parameters'"),
        (job("a{j}", "{i}", parameters={"j": 1}), {"parameters": {"i": 1}}, "'use_parameters'"),
        (job("a", "echo {n}"), {"parameters_file": "t.csv"}, "set 'use_parameters_file'"),
        (job("a{seed}", "{sead}", parameters={"seed": 1}), {}, "did you mean 'seed'?"),
        (job("a{i}", parameters={"i": "1..3"}), {}, "the one value '1..3'"),
        (job("a{i}", parameters={"i": "1,2,3"}), {}, "the one value '1,2,3'"),
        (job("a"), {"parameters": {"i": "1-3"}}, "the one value '1-3'"),
        (job("a"), {"failure_handlers": [{"name": "h", "rules": [{}]}]}, "never applies"),
        (job("a"), {"resource_monitor": {"generate_plots": True}}, "has no effect"),
    ],
)
def test_a_likely_slip_gets_a_warning(write, entry, top, words):
    write("t.csv", "n\n1\n")
    (warning,) = loaded(entry, **top).warnings
    assert words in warning


def test_an_action_that_no_scheduler_would_serve_is_refused():
    action = {"trigger_type": "on_workflow_start", "action_type": "schedule_nodes"}
    with pytest.raises(SpecError, match="did you mean 'slurm'"):
        graph(actions=[action | {"scheduler": "s", "scheduler_type": "slrum"}])


def test_a_count_too_long_to_print_is_refused():
    with pytest.raises(SpecError, match=r"more than 10\^30 entries"):
        graph(job("a", parameters={f"p{n}": "1:1000000" for n in range(1000)}))


def test_a_long_name_does_not_make_a_pattern_backtrack():
    with pytest.raises(SpecError, match="matches no job"):
        graph(job("a" * 2000), job("b", depends_on_regexes=["a*a*a*a*c"]))


def test_one_slip_in_many_jobs_does_not_flood_the_terminal():
    warnings = loaded(*(job(f"a{n}", "{i}") for n in range(100)), parameters={"i": 1}).warnings
    assert (len(warnings), warnings[-1]) == (21, "and 80 more like these")
