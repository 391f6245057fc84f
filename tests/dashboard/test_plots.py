"""The plot of a metric against a parameter, and the groups of failures."""

import math
import random
from statistics import fmean

import pytest

from tests.store.helpers import Player
from torc import Client
from torc.model.attempts import Measures, Outcome, Report
from torc.services.results.plot import MOST_POINTS, plot_results


def sweep(torc, **parameters):
    name = "_".join(["fit", *(f"{{{each}}}" for each in parameters)])
    return torc.create([{"name": name, "command": "true", "parameters": parameters}])


def end_all(store, workflow, measures_of):
    """End every job with the measures that its name gets."""
    session = Player(store, workflow, cpus=999).session
    ended = [(claim, measures_of(claim.name)) for claim in session.exchange([]).claims]
    outcomes = (Outcome.COMPLETED, Outcome.FAILED)
    session.exchange([Report(claim, outcomes[own.return_code], own) for claim, own in ended])


def test_the_plot_has_the_values_of_the_results_table(torc, store, api):
    workflow = sweep(torc, fixed=["x"], rate=[0.001, 0.01, 1], seed="1:2")

    def measures(name):
        rate, seed = map(float, name.split("_")[2:])
        metrics = f'{{"note": "fine", "ok": true, "val": {{"loss": {rate + seed}}}}}'
        return Measures(0, 1.5, metrics=metrics)

    assert "plot" not in api.get("results", id=workflow)
    end_all(store, workflow, measures)
    shown = api.get("results", id=workflow, by="seed")
    assert (shown["x"], shown["y"]) == ("rate", "val.loss")
    assert shown["metrics"] == ["val.loss", "exec_seconds"]
    plot, rows = shown["plot"], Client(store=store).result_rows(workflow)
    assert [
        (job_id, 10**x, y, int(plot["series"][series]))
        for x, y, series, job_id, *_ in plot["points"]
    ] == [(row["job_id"], pytest.approx(row["rate"]), row["val.loss"], row["seed"]) for row in rows]
    assert [each["name"] for each in plot["extremes"]] == ["fit_x_0.001_1", "fit_x_1_2"]


def test_only_completed_jobs_with_a_finite_number_are_plotted(torc, store, api):
    written = ["1", "NaN", "-Infinity", "1e999", "9" * 400, '"2"', "null", "5"]
    workflow = sweep(torc, i="0:7")

    def measures(name):
        return Measures(int(name == "fit_7"), metrics=f'{{"loss": {written[int(name[4:])]}}}')

    end_all(store, workflow, measures)
    assert [point[4] for point in api.get("results", id=workflow)["plot"]["points"]] == ["fit_0"]


def test_the_plot_follows_a_rerun(torc, store, api):
    workflow = sweep(torc, i="1:2")
    for loss in (5, 7):
        end_all(store, workflow, lambda _, loss=loss: Measures(0, metrics=f'{{"loss": {loss}}}'))
        assert api.get("results", id=workflow)["plot"]["points"][0][1] == loss
        torc("jobs", "reset-status", 1, "--reinit", "--no-prompts")
    assert api.get("results", id=workflow)["plot"]["jobs"] == 1


@pytest.mark.parametrize(
    ("texts", "categories", "is_log"),
    [
        (["1", "2", "10"], None, False),
        (["1e-4", "0.001", "1"], None, True),
        (["0", "0.001", "1"], None, False),
        (["3.1", "3.10"], ["3.1", "3.10"], False),
        (["sgd", "adam", "1"], ["1", "adam", "sgd"], False),
        (["9" * 5000, "²"], ["9" * 5000, "²"], False),
    ],
)
def test_an_axis_is_of_numbers_only_if_each_spelling_is_its_own(texts, categories, is_log):
    axis = plot_results(dict(enumerate(texts)), dict.fromkeys(range(len(texts)), 1.0)).x
    assert (axis.categories, axis.is_log) == (categories, is_log)


def test_of_many_points_the_outliers_stay_and_the_means_are_of_all():
    rng, jobs = random.Random(1), range(10 * MOST_POINTS)
    metric = {at: rng.gauss(0, 1) for at in jobs} | {77: 40.0, 78: 20.0, 79: math.nan}
    plot = plot_results({at: str(at % 4) for at in jobs}, metric)
    assert len(plot.points) < MOST_POINTS and plot.jobs == len(jobs) - 1
    assert {77, 78} <= {point.job for point in plot.points} and plot.highest == 77
    expected = [fmean(metric[at] for at in jobs[x::4] if at != 79) for x in range(4)]
    assert [y for _, y in plot.means[0]] == pytest.approx(expected)


def test_a_failure_group_filters_the_jobs(torc, store, api):
    workflow = sweep(torc, i="1:5")
    said = {"fit_1": "timeout at 5ns", "fit_2": "no disk", "fit_4": "timeout at 70ns"}
    end_all(store, workflow, lambda name: Measures(int(name in said), tail=said.get(name)))
    largest, other = api.get("failures", id=workflow)["items"]
    assert (largest["count"], other["message"]) == (2, "no disk")
    listed = api.get("jobs", id=workflow, failure=largest["signature"])["items"]
    assert [each["name"] for each in listed] == ["fit_1", "fit_4"]
    Client(store=store).rerun(workflow)
    assert api.get("failures", id=workflow)["total"] == 0
