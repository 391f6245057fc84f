"""An edit of a workflow that is on a cluster."""

import json


def test_new_and_retagged_jobs_are_placed_and_the_others_keep_their_places(torc, store, scheduler):
    def job(name, cores):
        return {"name": name, "command": "true", "tags": [{"std.ResourceTag": {"cores": cores}}]}

    def profiles():
        return {each.name: each.profile for each in store.jobs.read(1)}

    spec = torc.spec([job("same", 1), job("larger", 1)])
    torc("submit", spec, "--no-prompts")
    before = profiles()
    jobs = [job("same", 1), job("larger", 2), job("new", 2)]
    spec.write_text(json.dumps({"name": "test", "jobs": jobs}))
    torc("rerun", spec)
    after = profiles()
    assert after["same"] == before["same"] and after["same"].placement
    assert after["larger"] == after["new"] and after["new"].placement
    assert after["new"].requirement.num_cpus == 2
