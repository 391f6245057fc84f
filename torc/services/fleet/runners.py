"""Runners, and the counted resources that they share."""

from torc.model.errors import Conflict, InvalidInput
from torc.model.records import Limit, Runner
from torc.services.checks import as_stored, checked_id
from torc.services.connected import Connected


class Runners(Connected):
    def runner(self, runner_id: int) -> Runner:
        return self.store.runners.get(checked_id(runner_id, "runner"))

    def runners(self, workflow_id: int | None = None) -> list[Runner]:
        """Those that served a workflow or could now; without one, all that are active."""
        runners = self.store.runners
        if workflow_id is None:
            return runners.active()
        self.workflow(workflow_id)
        found = {each.id: each for each in runners.of(workflow_id) + runners.active(workflow_id)}
        return [found[runner_id] for runner_id in sorted(found)]

    def drain(self, runner_id: int) -> Runner:
        """Let a runner finish its jobs and leave, claiming no more."""
        if (status := self.runner(runner_id).status) not in ("active", "lost"):
            raise Conflict(f"runner {runner_id} has already ended ({status})")
        self.store.runners.drain(runner_id)
        return self.runner(runner_id)

    def evict(self, runner_id: int) -> Runner:
        """Vouch that none of a runner's jobs is executing, so that they can run elsewhere now."""
        self.runner(runner_id)
        self.store.runners.lose(runner_id, "evicted")
        return self.runner(runner_id)

    def limits(self) -> list[Limit]:
        return self.store.limits.list()

    def set_limit(self, name: str, amount: int) -> Limit:
        """Set a limit's total. Lowering it stops no job."""
        if type(amount) is not int:
            raise InvalidInput(f"a limit's amount is a whole number, not {amount!r}")
        self.store.limits.set(as_stored(name, "name"), amount)
        return next(limit for limit in self.limits() if limit.name == name)

    def delete_limit(self, name: str) -> None:
        self.store.limits.delete(name)
