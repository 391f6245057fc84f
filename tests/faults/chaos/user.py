"""Keeps the fleet supplied with workflows, over a network that loses replies."""

import random
import threading
import time

from tests.faults.chaos import workload
from tests.faults.proxy import Proxy
from torc import Client
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url
from torc.store.connection.errors import BrokerFull


class User:
    def __init__(self, server, namespace, seed):
        self.turn = threading.Lock()
        self.specs = {}
        self.wants_burst = False
        self._rng, dice = random.Random(seed), random.Random(seed)
        self._burst_rng = random.Random(seed)
        self._proxy = Proxy(server.port)
        self._proxy.drop_replies(lambda request: dice.random() < 0.1)
        self._client = Client(store=Store(endpoint_from_url(self._proxy.url), namespace))
        self._client.store.limits.set(workload.LIMIT, workload.LIMIT_TOTAL)

    def supply(self, is_over):
        while not is_over.is_set():
            with self.turn:
                self._top_up()
            is_over.wait(0.1)

    def _top_up(self):
        backlog = sum(workflow.unfinished_jobs for workflow in self._client.workflows())
        if backlog < workload.JOBS_PER_WORKFLOW:
            self._create(workload.random_jobs(self._rng))
        if self.wants_burst and backlog < 3 * workload.JOBS_PER_WORKFLOW:
            self.wants_burst = False
            self._create(workload.burst_of_jobs(self._burst_rng))

    def _create(self, jobs):
        self.specs[once_there_is_room(self._client.create, workload.graph_of(jobs))] = jobs

    def cancel_and_rerun(self, pause):
        for workflow in self._client.workflows():
            if workflow.counts["running"] and workflow.id in self.specs:
                self._client.cancel(workflow.id)
                time.sleep(pause)
                once_there_is_room(self._client.rerun, workflow.id)
                return

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._client.close()
        self._proxy.__exit__()


def once_there_is_room(action, argument):
    while True:
        try:
            return action(argument)
        except BrokerFull:
            time.sleep(0.5)
