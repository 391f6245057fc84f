"""The dashboard on a loopback port of its own, in a thread."""

import threading
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from torc.client.client import Client
from torc.http.dashboard.app import make_app
from torc.http.serving import address_of, listen, make_server

TOKEN, METRICS_TOKEN = "token-for-tests", "token-for-metrics"


def serve(store):
    return running(make_app(Client(store=store), TOKEN, METRICS_TOKEN))


@contextmanager
def running(app):
    server = make_server(app)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        url = address_of(listener)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


class Api:
    def __init__(self, http):
        self.http = http

    def get(self, name, code=200, **fields):
        return _checked(self.http.get(f"api/{name}", params=fields), code)

    def post(self, name, code=200, **fields):
        return _checked(self.http.post(f"api/{name}", json=fields), code)

    def metrics(self):
        """Each value, by its name and the values of its labels."""
        families = text_string_to_metric_families(self.http.get("metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {(each.name, *each.labels.values()): each.value for each in samples}


def _checked(response, code):
    assert response.status_code == code, response.text
    return response.json()
