from capsim.records.cost import PodTiming


def test_a_pod_is_pending_from_its_creation_until_it_starts_or_leaves():
    lives = [PodTiming("started", 1, started=3), PodTiming("deleted", 2, deleted=4), PodTiming("stuck", 2)]
    assert [sum(pod.is_pending(time) for pod in lives) for time in range(6)] == [0, 1, 3, 2, 1, 1]
