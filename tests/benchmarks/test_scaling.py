"""The model of a cluster, against schedules that can be timed by hand, and against a recording."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BIN, ROOT


@pytest.fixture
def replay(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from scaling import replay

    return replay


def test_replicas_wait_for_the_slowest_while_free_ranks_play(replay):
    """Two replicas take 1 and 3 seconds, and 2 and 1 after an exchange. Then rank 0 takes 1."""
    lesson = {"seconds": {"0": [1, 2], "1": [3, 1]}, "means": [1000], "gathered": []}
    play = {"method": "play", "grain": 1, "stretches": [[40, 4.0]]}
    schedule = [("submit", [{"method": "train"}]), ("submit", [play])]
    schedule += [("wait", [1]), ("wait", [0]), ("serial", 1)]
    recording = [{"schedule": schedule, "lessons": [lesson]}]
    handling, free = replay.Handling(0, 0, 0), replay.Network(0, 0, 1e99)
    seconds = [replay.replayed(recording, size, free, handling) for size in (1, 2, 12)]
    assert seconds == pytest.approx([7 + 4 + 1, 5 + 2 + 1, 5 + 1], abs=0.11)
    slow = replay.Network(0, 0, bandwidth=1000)  # half a gradient goes out, and its mean comes back
    assert replay.replayed(recording, 12, slow, handling) == pytest.approx(6 + 1)


RECORD = """
from pathlib import Path
from scaling.races import RACES
from scaling.recording import record

race = RACES["assurance"]
method = {"name": "maple", "learner": {"updates": 20}, **race.warm_up}
record(race._replace(config=race.config | {"method": method}, mark=0), 4, 0, Path.cwd())
"""


def test_a_recording_of_two_ranks_holds_all_of_their_work(replay, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "benchmarks"))
    subprocess.run([BIN / "mpirun", "-n", "2", sys.executable, "-c", RECORD], check=True)
    recording = [json.loads(Path(f"rank{n}.json").read_text()) for n in range(2)]
    submitted = [w for name, works in recording[0]["schedule"] if name == "submit" for w in works]
    played = sum(episodes for work in submitted for episodes, _ in work.get("stretches", []))
    ((lesson,), (other,)) = (rank["lessons"] for rank in recording)
    assert 50 * (played + 32) == recording[0]["steps"]  # the replicas played 32 themselves
    assert [*other["seconds"], *lesson["seconds"]] == ["0", "1"]
    handling = replay.Handling.of(recording)
    alone, pair = (replay.replayed(recording, n, replay.Network(), handling) for n in (1, 2))
    assert 1 < alone / pair < 2
