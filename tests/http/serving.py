"""The whole server on a loopback port of its own, in a thread, and callers of it."""

from contextlib import contextmanager

from tests.dashboard.serving import METRICS_TOKEN, running
from torc.client.client import Client
from torc.http.app import make_app
from torc.model.http_servers import API_PATH, HttpServer
from torc.services.access.servers import announcing
from torc.services.access.users import add_user

ROLES = {"alice": "member", "bob": "member", "vera": "viewer", "root": "admin"}


@contextmanager
def serving(store):
    app = make_app(Client(store=store), METRICS_TOKEN)
    with running(app) as url, announcing(store, HttpServer(url.rstrip("/"))):
        yield url.rstrip("/")


class Site:
    def __init__(self, store, url, http):
        self.url, self.api_url, self.http = url, url + API_PATH, http
        self.tokens = {name: add_user(store, name, role)[1] for name, role in ROLES.items()}
        self.alice, self.bob, self.vera, self.root = map(self.caller, self.tokens.values())

    def caller(self, token):
        return Caller(self, token)

    def url_with(self, token):
        return f"{self.url}/t/{token}{API_PATH}"


class Caller:
    """Call it with a request such as "GET /jobs/1". It checks the status, and returns the JSON."""

    def __init__(self, site, token):
        self._site, self.headers = site, {"Authorization": f"Bearer {token}"}

    def send(self, request, body=None, **query):
        verb, path = request.split()
        is_dashboard = path.startswith(("/api/", "/metrics"))
        url = (self._site.url if is_dashboard else self._site.api_url) + path
        return self._site.http.request(verb, url, json=body, params=query, headers=self.headers)

    def __call__(self, request, body=None, code=200, **query):
        response = self.send(request, body, **query)
        assert response.status_code == code, response.text
        return response.json()

    def workflow(self, *commands, **fields):
        """Create and start a workflow with a job for each command. Returns its id and theirs."""
        workflow = self("POST /workflows", {"name": "w", "user": "someone", **fields})["id"]
        jobs = [
            {"workflow_id": workflow, "name": f"j{at}", "command": command}
            for at, command in enumerate(commands)
        ]
        created = self("POST /bulk_jobs", {"jobs": jobs})["jobs"]
        self(f"POST /workflows/{workflow}/initialize_jobs")
        return workflow, [job["id"] for job in created]
