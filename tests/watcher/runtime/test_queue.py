from watcher.runtime.queue import STALE_ENTRIES, WorkQueue

HOUR = 3600


def drain(queue):
    return list(iter(lambda: queue.take(0), None))


def test_a_key_waits_once_and_the_earliest_time_wins():
    queue = WorkQueue()
    for key, delay in [("a", HOUR), ("b", 0), ("a", 0), ("b", HOUR), ("b", 0), ("c", HOUR)]:
        queue.add(key, delay)
    assert drain(queue) == ["b", "a"]


def test_a_key_that_is_being_worked_on_waits_until_it_is_done():
    queue = WorkQueue()
    queue.add("a")
    assert drain(queue) == ["a"]
    queue.add("a")
    assert drain(queue) == []
    queue.done("a")
    assert drain(queue) == ["a"]


def test_a_key_that_is_put_off_and_woken_again_and_again_leaves_little_behind():
    queue = WorkQueue()
    for _ in range(10 * STALE_ENTRIES):
        queue.add("a", HOUR)
        queue.add("a")
        assert drain(queue) == ["a"]
        queue.done("a")
    assert len(queue._heap) < 2 * STALE_ENTRIES


def test_groups_take_turns_and_urgent_keys_go_first_in_theirs():
    queue = WorkQueue(group=lambda key: key[0])
    for key in ("a1", "a2", "a3", "b1", "c1", "b2"):
        queue.add(key)
    queue.add("a3", urgent=True)
    assert drain(queue) == ["a3", "b1", "c1", "a1", "b2", "a2"]


def test_a_thousand_urgent_keys_delay_another_group_by_one():
    queue = WorkQueue(group=lambda key: key[0])
    for number in range(1000):
        queue.add(("storm", number), urgent=True)
    queue.add(("calm", 0))
    assert drain(queue).index(("calm", 0)) == 1
