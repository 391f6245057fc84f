"""Quotes what users wrote, for batch scripts and for schedulers' expressions."""

import os
import shlex
from collections.abc import Iterable


def quote(word: str) -> str:
    """Quote a word for bash, on one line, so that no part of it can pass for a directive."""
    if word.isprintable() and "#" not in word:
        return shlex.quote(word)
    plain = (chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in os.fsencode(word))
    return "$'" + "".join(plain) + "'"


def join(words: Iterable[str]) -> str:
    """Quote words as one command line."""
    return " ".join(map(quote, words))


def all_of(predicates: Iterable[str], conjunction: str) -> str:
    """Join predicates so that an `or` inside one cannot escape the others."""
    unique = list(dict.fromkeys(predicates))
    return conjunction.join(f"({one})" for one in unique) if len(unique) > 1 else "".join(unique)
