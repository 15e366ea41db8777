"""The replicas of a learner that one rank holds.

Each is written as if it had a rank to itself. Here they take turns, as greenlets: one runs until it
asks something of its peers, and is answered once all have asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet
from numpy.typing import NDArray

from maple_evo.rl_inner.exploring import Findings
from maple_evo.rl_inner.learner import Anchors, Learner, Lesson
from maple_evo.rl_inner.peers import Group, Peers
from maple_evo.rl_inner.tensors.torch_device import training_mode

T = TypeVar("T")


class TakingTurns(Peers):
    """Greenlets share torch's modes, so a replica may not ask from within `torch.no_grad`."""

    def __init__(self, number: int, count: int) -> None:
        self.number, self.count = number, count

    def mean(self, values: NDArray[Any]) -> NDArray[Any]:
        return _ask("mean", values)

    def gathered(self, value: T) -> list[T]:
        return _ask("gathered", value)


def _ask(question: str, value: Any) -> Any:
    caller = getcurrent().parent
    assert caller is not None, "only a call that `in_step` makes has peers"
    return caller.switch(question, value)


def in_step(calls: Sequence[Callable[[], T]], group: Group) -> list[T]:
    """-> the result of each replica's call"""
    replicas = [greenlet(call) for call in calls]
    said = [replica.switch() for replica in replicas]
    while not replicas[0].dead:
        (question,) = {question for question, _ in said}
        answer = getattr(group, question)([value for _, value in said])
        said = [replica.switch(answer) for replica in replicas]
    assert all(replica.dead for replica in replicas)
    return said


def train_together(
    learners: Sequence[Learner], numbers: range, count: int, group: Group, lesson: Lesson
) -> Anchors:
    """`learners` are those with these `numbers`, of `count`. They end with the same anchors."""
    calls = [
        partial(learner.train, lesson.share(number, count))
        for learner, number in zip(learners, numbers, strict=True)
    ]
    with training_mode():
        taught = in_step(calls, group)
    steps, findings = zip(*group.gathered([(a.env_steps, a.findings) for a in taught]), strict=True)
    return replace(taught[0], env_steps=sum(steps), findings=Findings.joined(findings))
