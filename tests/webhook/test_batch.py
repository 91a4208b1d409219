import asyncio

from webhook.batch import MOST_AT_ONCE, Batch, finish


def job(name, stages, trace):
    for stage in range(stages):
        trace.append(f"{name}{stage}")
        yield
    if name == "bad":
        raise ValueError(name)
    return name


def run(jobs):
    ended = []

    async def main():
        batch = Batch()
        for stages in jobs:
            batch.add(stages, ended.append, lambda error: ended.append(repr(error)))
        while len(ended) < len(jobs):
            await asyncio.sleep(0)

    asyncio.run(asyncio.wait_for(main(), 30))
    return ended


def test_each_stage_is_taken_for_all_jobs_in_turn():
    trace = []
    assert sorted(run([job("a", 3, trace), job("b", 2, trace)])) == ["a", "b"]
    assert trace == ["a0", "b0", "a1", "b1", "a2"]


def test_a_job_that_fails_costs_no_other():
    assert run([job("a", 2, []), job("bad", 1, []), job("b", 2, [])]) == ["ValueError('bad')", "a", "b"]


def test_more_jobs_than_one_batch_takes_all_end_in_order():
    names = [str(number) for number in range(2 * MOST_AT_ONCE + 1)]
    assert run([job(name, 2, []) for name in names]) == names


def test_finish_runs_every_stage():
    trace = []
    assert (finish(job("a", 2, trace)), trace) == ("a", ["a0", "a1"])
