from queue import SimpleQueue

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.runner import background_task


def test_a_refusal_is_logged_once_and_an_outage_is_not(monkeypatch, caplog):
    monkeypatch.setattr(background_task, "RETRY_SECONDS", 0)
    errors = iter([BrokerUnavailable("down"), *[BrokerError("NOPERM")] * 3, ValueError()])
    crashes = SimpleQueue()

    def step():
        raise next(errors)

    background_task.BackgroundTask(step, crashes.put).start()
    assert isinstance(crashes.get(timeout=30), ValueError)
    assert [message.split(": ")[-1] for message in caplog.messages] == ["NOPERM"]
