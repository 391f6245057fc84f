"""Says who changes a workflow, and tells users' changes from torc's own bookkeeping."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Author(NamedTuple):
    """The user, or the attempt of a job, for whom a store makes its calls."""

    user: str = ""
    counter_file: str = ""
    """The file that counts the changes of the attempt that is calling, if one is."""
    before_change: Callable[[int], None] | None = None
    """Is given a workflow's id before each change to it, and raises to prevent that."""

    def signed(self, script: str, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """A script's arguments, with `by` and any edited `parts` if it makes a user's change."""
        parts = _edited_parts(script, args)
        if not (parts or _is_command(script, args)):
            return args
        if self.before_change and args.get("workflow") and not args.get("draft"):
            self.before_change(args["workflow"])
        return {**args, "by": self.user, "parts": parts or None}


def _is_command(script: str, args: Mapping[str, Any]) -> bool:
    """Whether it is a start, reset, cancel, delete or the like, which has events of its own."""
    match script:
        case "plan" | "force" | "set_limit":
            return True
        case "write" | "change":
            return bool(args.get("event"))
        case "describe":
            return bool(args.get("draining"))
        case "retire":
            return args.get("status") == "evicted"
    return False


def _edited_parts(script: str, args: Mapping[str, Any]) -> list[str]:
    match script:
        case "change" if args.get("staged_edit"):
            return ["spec"]
        case "change":
            parts = {column["name"] for column in args["columns"]} - {"gates"}
            parts |= {swap["name"] for swap in args["swaps"]} & {"settings"}
            return sorted(parts | {"jobs"} if args["edits"] else parts)
        case "write" if args.get("column") and not args.get("is_derived"):
            return [args["column"]]
    return []
