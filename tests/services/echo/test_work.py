from capsim.services.echo import EchoConfig, work


def test_work_is_a_number_of_blocks_and_never_a_deadline(monkeypatch):
    hashed = []

    class Digest:
        def update(self, data):
            hashed.append(len(data))

    monkeypatch.setattr(work.hashlib, "md5", lambda **_: Digest())
    work.burn(EchoConfig(iterations_per_ms=1000).iterations(0.05))
    assert sum(hashed) == 50_000 * 64
