import anyio
import pytest

from torc import AsyncClient


@pytest.mark.asyncio
async def test_many_lasting_calls_block_no_other_call(client):
    workflow = client.create({"name": "a", "jobs": [{"name": "a", "command": "true"}]})
    shared_threads = anyio.to_thread.current_default_thread_limiter().total_tokens
    ended = []

    async def wait():
        ended.append(await concurrent.wait(workflow))

    async def follow():
        ended.append([event async for event in concurrent.events(workflow, follow=True)])

    with anyio.fail_after(60):
        async with AsyncClient() as concurrent, anyio.create_task_group() as tasks:
            for _ in range(shared_threads):
                tasks.start_soon(wait)
                tasks.start_soon(follow)
            await anyio.wait_all_tasks_blocked()
            await concurrent.cancel(workflow)
    assert len(ended) == 2 * shared_threads
