from tests.cli.conftest import cli
from tests.client.conftest import client

__all__ = ["cli", "client"]
