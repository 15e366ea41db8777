"""Budgets hold, signals are answered, and a long generation survives being stopped."""

import time
from pathlib import Path

import pytest

import maple_evo
from maple_evo.archive import checkpoint
from maple_evo.engine import saver
from maple_evo.errors import STOPPED_EARLY
from maple_evo.pool.journal import Journal

from harness import awkward, everything, finish, forked, on_ranks, small, start, until, write

CASES = {
    "ragged": (awkward("Ragged", longest=300), {}),
    "ragged-pcma": (awkward("Ragged", longest=300), {"name": "pcma"}),
    "native": ("assurance", {}),
    "native-mappo": ("assurance", {"name": "mappo", "steps": 700}),
    "native-mrl": ("assurance", {"name": "mrl"}),
}


def stepped(name, steps, output="out"):
    env, method = CASES[name]
    return small(env, output=output, method=method, budget={"steps": steps}, report_episodes=2)


@pytest.mark.long
def test_a_budget_of_steps_is_met_exactly_at_any_rank_count_and_across_resumes():
    on_ranks(2, *(stepped(name, 12_345, f"{name}/two") for name in CASES))
    for name in CASES:
        for steps in (777, 7_001, 12_345):
            assert maple_evo.run(stepped(name, steps, f"{name}/resumed")).env_steps == steps, name
        assert everything(f"{name}/resumed") == everything(f"{name}/two"), name


def test_what_a_cut_generation_learned_is_kept_and_a_relaunch_changes_nothing():
    method = {"exploration": 100, "lessons": 1, "episodes": 100}
    config = small("toys:Arc", method=method, learner={"updates": 300, "lr": 0.01})
    config["budget"] = {"steps": 250}  # the first lesson explores twice
    archive = maple_evo.run(config)
    assert (archive.generation, archive.env_steps) == (1, 250)
    assert archive.teams[0].returns[0] > 0.9 and archive.teams[-1].returns[1] > 0.9
    before = everything("out")
    maple_evo.run(config)
    assert everything("out") == before


def test_a_warm_start_whose_first_generation_was_cut_is_one_still_with_a_larger_budget(finished):
    config = small(warm_start=str(finished), budget={"steps": 500})
    maple_evo.run(config)
    for output in ("out", "straight"):
        maple_evo.run(config, ["budget.steps=30000", f"output={output}"])
    assert everything("out") == everything("straight")


def steps_taken(name="steps"):
    return len(Path(name).read_text()) if Path(name).exists() else 0


def test_a_budget_of_minutes_cuts_a_long_generation_and_its_report_short():
    """Whole, they would take over 1,000 steps."""
    maple_evo.run(small(awkward("Slow", seconds=0), 1, "warm"))
    Path("steps").unlink()
    config = small(awkward("Slow", seconds=0.02), budget={"minutes": 5 / 60})
    del config["report_episodes"]
    archive = maple_evo.run(config)
    assert archive.generation == 1 and archive.teams
    assert steps_taken() <= 5 / 0.02 + 20


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_signal_is_answered_in_the_middle_of_an_episode(ranks):
    process = start("run", write(small(awkward("Slow", seconds=600))), ranks=ranks)
    until(steps_taken)
    process.terminate()
    result = finish(process, timeout=30)
    assert result.returncode == STOPPED_EARLY
    assert "stopped in the first generation" in result.stderr


@pytest.mark.long
def test_a_generation_that_never_gets_its_time_still_ends_as_if_it_had():
    config, launches = small(awkward("Slow", seconds=0.01), 1), 0
    while not Path("out/archive.h5").exists():
        process, before = forked(config), steps_taken()
        until(lambda p=process, before=before: steps_taken() > before + 300 or not p.is_alive())
        process.kill()
        process.join()
        launches += 1
        assert launches < 15
    archive = maple_evo.run(config)
    assert launches > 2 and archive.env_steps + archive.report_steps > 600
    maple_evo.run(small(awkward("Slow", seconds=0), 1, "straight"))
    assert everything("out") == everything("straight")


def test_lessons_are_not_learned_again_either(monkeypatch):
    monkeypatch.setattr(saver, "LESSONS_SECONDS", 0)
    monkeypatch.setattr(saver, "CHECKPOINT_SHARE", 1e9)
    learner = {"name": "awkward:Reporting", "seconds": 0.001, "updates": 3, "hidden": [4]}
    config = small(generations=2, method={"learner": learner, "lessons": 6, "block": 8})
    sleep = time.sleep

    def stop_in_the_fourth(seconds):
        if steps_taken("lessons") == 4:
            raise KeyboardInterrupt
        sleep(seconds)

    monkeypatch.setattr(time, "sleep", stop_in_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        maple_evo.run(config)
    maple_evo.run(config)
    assert steps_taken("lessons") == 2 * 6 + 1
    maple_evo.run(config | {"output": "straight"})
    assert everything("out") == everything("straight")


def test_episodes_that_fall_due_while_learners_are_saved_leave_their_parts_alone(monkeypatch):
    for name, value in (("LESSONS_SECONDS", 0), ("EPISODES_SECONDS", 0), ("CHECKPOINT_SHARE", 1e9)):
        monkeypatch.setattr(saver, name, value)
    monkeypatch.setattr(Journal, "unsaved_episodes", lambda journal: {"stretches": []})
    journal_lessons, loaded = saver.Saver.journal_lessons, []

    def then_load(self):
        journal_lessons(self)
        loaded.append(checkpoint.load(Path("out/checkpoint")))

    monkeypatch.setattr(saver.Saver, "journal_lessons", then_load)
    maple_evo.run(small(generations=1))
    assert {"lessons_block0", "lessons_block2"} <= loaded[0].keys()
