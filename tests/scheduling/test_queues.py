import pytest

from capsim.errors import InputError
from capsim.scheduling import EmptyQueueError, FifoQueue, PriorityQueue
from capsim.scheduling.pods import PodStatus
from tests.scheduling.stories import lives, node, pod, told


def queued(name, priority=0, created=0, cpu=1):
    return pod(name, cpu, priority=priority).admitted(name, created, PodStatus())


def filled(queue, *pods):
    for one in pods:
        queue.push(one)
    return queue


def order(queue):
    return "".join(one.name for one in queue)


@pytest.mark.parametrize("kind", [FifoQueue, PriorityQueue])
class TestEitherQueue:
    def test_front_peeks_and_pop_takes(self, kind):
        queue = filled(kind(), queued("a"), queued("b"))
        assert [queue.front().name, queue.pop().name, queue.pop().name] == ["a", "a", "b"]
        for operation in (queue.front, queue.pop):
            with pytest.raises(EmptyQueueError):
                operation()

    def test_a_deleted_pod_leaves_the_count_at_once(self, kind):
        queue = filled(kind(), queued("a"), queued("b"))
        assert [queue.delete("default/b"), queue.delete("default/b"), len(queue)] == [True, False, 1]

    def test_an_update_keeps_the_place_among_equals(self, kind):
        queue = filled(kind(), queued("a"), queued("b"))
        assert queue.update("default/a", queued("a", cpu=3))
        assert not queue.update("default/c", queued("c"))
        assert (order(queue), queue.front().requests) == ("ab", {"cpu": 3000})

    def test_a_key_is_in_it_once(self, kind):
        with pytest.raises(InputError, match="in the queue already"):
            filled(kind(), queued("a"), queued("a"))


def test_fifo_ignores_priorities_and_nominations():
    queue = filled(FifoQueue(), queued("a"), queued("b", 9))
    queue.update("default/b", queued("b", 99))
    queue.nominate(queue.front(), "n")
    assert (order(queue), queue.nominees("n")) == ("ab", [])


def test_priority_comes_first_then_creation_then_submission():
    pods = [queued("e", -1), queued("c", 0, 20), queued("d", 0, 20), queued("b", 0, 10), queued("a", 5, 30)]
    queue = filled(PriorityQueue(), *pods)
    assert order(queue) == "abcde"
    queue.update("default/e", queued("e", 3))
    assert order(queue) == "aebcd"


def test_failed_attempts_do_not_make_a_pod_younger():
    simulation = told([node()], (0, pod("first", 4)), (10, pod("old", 4)), (90, pod("young", 4)))
    assert [life[1] for life in lives(simulation).values()] == [0, 100, 200]


def test_reordering_keeps_nominations_and_deleting_drops_them():
    queue = filled(PriorityQueue(), a := queued("a", 9, cpu=3), queued("b", cpu=1), queued("c", cpu=2))
    queue.nominate(a, "n")
    queue = queue.reorder(lambda one, other: one.requests["cpu"] < other.requests["cpu"])
    queue.push(queued("d", cpu=1.5))
    assert (order(queue), queue.nominees("n"), a.status.nominated_node) == ("bdca", [a], "n")
    queue.delete("default/a")
    assert queue.nominees("n") == []
