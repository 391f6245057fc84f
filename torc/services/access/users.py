"""Adds, lists and removes the users of the HTTP server, and finds one by a token."""

import hashlib
import hmac
import secrets
from typing import Literal

from torc.model.errors import Conflict, InvalidInput, NotFound, suggestion
from torc.model.http_servers import USER_TOKEN_PREFIX
from torc.model.records import Event
from torc.model.value import Value
from torc.store import NAMESPACE, Store

Role = Literal["viewer", "member", "admin"]

_DOCUMENT_PREFIX = "user:"
_KEY_DIGITS = 16
_LONGEST_NAME = 100


class User(Value, frozen=True):
    """Someone who may call the HTTP server."""

    name: str
    role: Role
    token_hash: str
    """A token is 192 random bits, so a fast hash is enough."""
    created_at: float


def add_user(store: Store, name: str, role: Role = "member") -> tuple[User, str]:
    """Add a user, and return it with its token, which cannot be read again."""
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise InvalidInput(
            f"a user's name is 1 to {_LONGEST_NAME} printable characters, with no space at an end"
        )
    # The token starts with the key of its user's document, so one read finds it.
    token = USER_TOKEN_PREFIX + _key_of(name) + secrets.token_hex(24)
    user = User(name, role, _hash(token), store.now())
    event = "user_added", {"name": name, "role": role}
    if not store.documents.swap(NAMESPACE, _DOCUMENT_PREFIX + _key_of(name), None, user, event):
        raise Conflict(
            f"there is already a user {name!r}; for a new token or role, remove it and add it again"
        )
    return user, token


def list_users(store: Store) -> list[User]:
    """List the users by name."""
    found = store.documents.all(NAMESPACE, _DOCUMENT_PREFIX, User).values()
    return sorted(found, key=lambda user: user.name)


def get_user(store: Store, name: str) -> User | None:
    """Return the user of this name, if there is one."""
    return store.documents.get(NAMESPACE, _DOCUMENT_PREFIX + _key_of(name), User)


def remove_user(store: Store, name: str) -> None:
    """Remove a user, whose token stops working at once. The user's workflows stay."""
    document, event = _DOCUMENT_PREFIX + _key_of(name), ("user_removed", {"name": name})
    while stored := store.documents.raw(NAMESPACE, document):
        if store.documents.swap(NAMESPACE, document, stored, None, event):
            return
    known = [user.name for user in list_users(store)]
    raise NotFound(f"there is no user {name!r}{suggestion(name, known)}")


def user_history(store: Store) -> list[Event]:
    """List the namespace's `user_added` and `user_removed` events, oldest first."""
    events = store.events.newest(NAMESPACE)
    return [event for event in events if event.kind.startswith("user_")][::-1]


def user_with(store: Store, token: str) -> User | None:
    """Return the user whose token this is, if it is anyone's."""
    if not token.startswith(USER_TOKEN_PREFIX):
        return None
    key = token.removeprefix(USER_TOKEN_PREFIX)[:_KEY_DIGITS]
    user = store.documents.get(NAMESPACE, _DOCUMENT_PREFIX + key, User)
    return user if user and hmac.compare_digest(user.token_hash, _hash(token)) else None


def _key_of(name: str) -> str:
    return _hash(name)[:_KEY_DIGITS]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
