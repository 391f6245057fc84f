"""The commands `torc serve` and `torc users`."""

import json
import signal
import ssl

import httpx
import trustme

from torc.http.serving import address_for_jobs, listen
from torc.model.http_servers import HttpServer


def test_a_user_is_served_over_tls_and_the_token_is_in_no_output(torc, tmp_path):
    token = json.loads(torc("users", "add", "alice", "-f", "json").stdout)["token"]
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    authority.configure_trust(trusting)
    server = torc.start("serve", "--port", 0, "--tls-cert", "pem", "--log-level", "debug")
    api_url = server.stdout.readline().split()[1]
    assert api_url.startswith("https://127.0.0.1:")
    with_token = api_url.replace("/torc-service", f"/t/{token}/torc-service")
    with httpx.Client(base_url=with_token, verify=trusting, timeout=30) as http:
        answers = [http.get(path) for path in ("ping", "nowhere", "jobs/x", "jobs/1/")]
        assert [each.status_code for each in answers] == [200, 404, 400, 404]
        listed = torc("users", "list").stdout
        assert listed.split()[-3:-1] == ["alice", "member"]
        torc("users", "remove", "alice")
        assert http.get("ping").status_code == 401
    server.send_signal(signal.SIGTERM)
    said = [*server.communicate(timeout=30), listed, *(f"{a.text}{a.headers}" for a in answers)]
    assert token[-20:] not in "".join(said)


def test_another_address_needs_tls_or_a_proxy(torc):
    assert "--behind-proxy" in torc("serve", "--host", "0.0.0.0", "--port", 0, code=1).stderr
    assert "absent.pem" in torc("serve", "--tls-cert", "absent.pem", code=1).stderr


def test_jobs_on_other_hosts_get_only_a_url_with_tls():
    with listen("127.0.0.1", 0) as listener:
        assert address_for_jobs(listener, None, is_secure=False).only_on
        public = address_for_jobs(listener, "https://proxy.invalid/", is_secure=False)
    assert public == HttpServer("https://proxy.invalid")
