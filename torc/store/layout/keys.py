"""Names every key and channel, once for Python and Lua. docs/storage.md has their contents."""

import re
from enum import Enum

from torc.model.errors import InvalidInput

FORMAT_VERSION = 2
PAGE_ROWS = 256
"""Rows in one list of a column. Short lists are packed, and a row in one is found quickly."""


class Key(Enum):
    """The name of a key or channel within a namespace, with `{}` for its variable parts."""

    META = "meta"  # hash: format, server, last ids
    WORKFLOWS = "workflows"  # sorted set of the visible ids
    IDS = "ids:{}"  # column -> sorted set of spans, by first id
    MAINTENANCE = "agenda"  # sorted set of deferred work and leases, by due time
    LIMITS = "limits"  # hash

    WORKFLOW = "wf:{}"  # JSON: stage, run, counters
    DOCUMENTS = "wf:{}:documents"  # hash; workflow 0 stands for the namespace
    RECEIPTS = "wf:{}:receipts"  # list of the latest changes, to know a replay
    CHANGE_COUNTS = "wf:{}:tallies"  # hash: token -> changes, for attempts that made any
    SIZES = "wf:{}:sizes"  # hash: column -> rows
    PAGE = "wf:{}:{}:{}"  # column, page -> list of rows
    SPANS = "wf:{}:spans"  # list of this workflow's entries in IDS
    PROFILES = "wf:{}:profiles"  # hash, by digest
    SHARED_INPUTS = "wf:{}:inputs"  # hash of the long lists of inputs, by digest
    NAMES = "wf:{}:names"  # hash: job name -> index, built when first needed
    STATES = "wf:{}:states"  # string, one code per job
    TRIES = "wf:{}:tries"  # hash, for jobs past their first attempt
    OWNERS = "wf:{}:owners"  # hash, for running jobs
    RESULTS = "wf:{}:results"  # hash
    FINGERPRINTS = "wf:{}:fingerprints"  # hash: a file's path, size and times -> its digest
    CUTOFFS = "wf:{}:cutoffs"  # hash: the reset jobs that may stay completed, and on what terms
    DELAYED = "wf:{}:delayed"  # sorted set of retries, by due time
    WATCHING = "wf:{}:watching"  # sorted set of gates, by the job that each waits for
    DUE = "wf:{}:due"  # list of gates and finished jobs yet to be looked at
    SELECTION = "wf:{}:selection"  # list of the ranges that a reset has yet to reach
    EDIT = "wf:{}:edit"  # list of the steps of an edit that is being staged or applied
    CANCELED_WHILE_HELD = "wf:{}:canceled_while_held"  # set of jobs, until the next start
    CANCELED_ON_PURPOSE = "wf:{}:canceled_on_purpose"  # set of jobs, each until it is reset
    QUEUE = "wf:{}:ready:{}"  # shape and labels -> sorted set of jobs
    HEADS = "wf:{}:heads"  # hash: queue -> its best score
    UNFINISHED = "wf:{}:unfinished"  # hash: queue -> count
    RESERVATIONS = "wf:{}:holds"  # hash: queue -> the runner with room reserved for it
    QUEUE_INDEX = "wf:{}:menu:{}"  # class -> sorted set of the queues that it can serve
    RUNNERS = "wf:{}:runners"  # set
    DECLINES = "wf:{}:declines"  # hash: daemon and restart time -> why it takes no job of it
    STORED = "wf:{}:stored"  # hash: what its file store knows of its folder
    ARRIVALS = "wf:{}:arrivals"  # list of the deliveries that wait in its file store
    EVENTS = "wf:{}:events"  # capped stream

    CLASSES = "classes:{}"  # workflow, or 0 for daemons -> hash of runner classes
    WORKFLOW_INDEX = "class:{}:turns"  # sorted set of the workflows with work for daemons
    IDLE = "class:{}:idle"  # sorted set of runners, by free room
    ACTIVE = "runners:active"  # set
    UNHEARD = "runners:unheard"  # set of those yet to rejoin after a restart
    PAST_DAEMONS = "runners:past"  # capped list
    LOST = "runners:lost"  # sorted set of those lately lost, dead or evicted, by the time of that
    RUNNER = "runner:{}"  # hash
    ATTEMPTS = "runner:{}:attempts"  # hash, by token
    TRANSFERS = "runner:{}:transfers"  # hash: token -> how far the attempt's files have come

    RUNNER_CHANNEL = "to:runner:{}"
    WORKFLOW_CHANNEL = "to:wf:{}"
    REPLY_CHANNEL = "to:asker:{}"


class Keys:
    """The keys of one namespace. They share a hash tag, and so one Cluster shard."""

    def __init__(self, namespace: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", namespace):
            raise InvalidInput(
                f"{namespace!r} cannot name a namespace; use up to 64 letters, digits and _.-"
            )
        self.prefix = f"torc:{{{namespace}}}:"

    def __call__(self, key: Key, *parts: object) -> str:
        name: str = key.value.format(*parts)
        return self.prefix + name


ANY_META = "torc:{*}:meta"
"""A pattern that matches one key of each namespace."""


def namespace_of(key: bytes) -> str:
    """The name of the namespace that a key belongs to."""
    return key.decode().partition("{")[2].partition("}")[0]


def lua_keys() -> str:
    """Generate the Lua module `key`, with a function for each member of `Key`."""
    builders = []
    for key in Key:
        parts = "abc"[: key.value.count("{}")]
        text = key.value.format(*(f"' .. {part} .. '" for part in parts))
        body = f"prefix .. '{text}'".removesuffix(" .. ''")
        builders.append(f"function key.{key.name.lower()}({', '.join(parts)}) return {body} end\n")
    own = (key for key in Key if key.value.startswith("wf:") and key.value.count("{}") == 1)
    each = ", ".join(f"key.{key.name.lower()}(id)" for key in own)
    return "".join([*builders, f"function key.all_of_workflow(id) return {each} end\n"])
