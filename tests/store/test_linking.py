"""A script carries all the shared Lua that it needs, and nothing else."""

import re

import pytest

from torc.store.connection.linking import Library
from torc.store.connection.scripts import _FOLDER, script

MODULES = {
    "sums": """-- Adds.
local STEP, UNUSED = 2, 3
local ways = {}

local function add(number)
  return number + STEP -- Not words.shout.
end

function ways.twice(number) return add(add(number)) end

function sums.by(way, number)
  local unrelated = {words = 'words.shout'}

  return ways[way](number)
end

sums.once = add
""",
    "words": """function words.shout(text) return text:upper() end

function words.count(text) return sums.once(#text) end
""",
}


@pytest.mark.parametrize(
    ("operation", "answer", "left_out"),
    [
        ("return sums.by('twice', 1)", 5, ["words.count", "sums.once"]),
        ("return 'n'..words.count('abc')", b"n5", ["words.shout(", "sums.by", "ways"]),
        ("return (words)['shout']('a')", b"A", ["sums.by"]),
    ],
)
def test_a_script_gets_only_what_it_reaches(store, operation, answer, left_out):
    linked = Library(MODULES).link("", operation)
    assert store.broker.call("EVAL", linked, 0) == answer
    assert not [name for name in left_out if name in linked]


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in _FOLDER.glob("*.lua")} - {"prelude"})
)
def test_every_shared_function_that_a_script_calls_is_defined_in_it(name):
    code = re.sub(r"--.*", "", script(name).source)
    modules = "|".join(["key", *(path.stem for path in (_FOLDER / "lib").glob("*.lua"))])
    called = set(re.findall(rf"(?<![\w.])((?:{modules})\.\w+)\(", code))
    assert called <= set(re.findall(r"^(?:function )?(\w+\.\w+)", code, re.MULTILINE))
