"""One object with every method of the original's API."""

from torc.compat.spawns import SpawnMethods


class DefaultApi(SpawnMethods):
    """Takes a broker's URL. With none, or an HTTP one, it uses the broker of torc's settings."""
