"""The shape of the perception that a learner gives a role's policies."""

from maple_evo.archive.layers import Convolution
from maple_evo.archive.perception import Image, Perception, Stage
from maple_evo.envs.spec import Role

MEMORY_WIDTH, CODE_WIDTH, FILTERS = 32, 32, 16
SMALL_SIDE, LARGE_SIDE = 16, 48  # past each, the first stride doubles
# A code is slow to form where rewards are rare, so an actor also takes a small grid as it is.
KEPT_VALUES = 512
FEW_PATCHES = 36  # convolutions go on until an image has no more


def perception_of(role: Role, memory: bool, convolve: bool) -> Perception | None:
    images, start = [], 0
    for part in role.observation:
        if convolve and (shape := part.image_shape):
            image = Image(
                start=start,
                shape=shape,
                channels_first=part.has_channels_first,
                stages=_stages(shape),
                code=CODE_WIDTH,
                is_kept=part.size <= KEPT_VALUES,
            )
            images.append(image)
        start += part.size
    if not images and not memory:
        return None
    return Perception(observed=start, images=tuple(images), memory=MEMORY_WIDTH if memory else 0)


def _stages(shape: tuple[int, int, int]) -> tuple[Stage, ...]:
    longest = max(shape[:2])
    stride = 1 if longest <= SMALL_SIDE else 2 if longest <= LARGE_SIDE else 4
    stages: list[Stage] = []
    while not stages or shape[0] * shape[1] > FEW_PATCHES:
        patch = _covering(shape[0], stride), _covering(shape[1], stride)
        stages.append(Stage(patch=patch, stride=stride, filters=FILTERS))
        shape, stride = Convolution("", (), shape, patch, stride, FILTERS).output_shape, 2
    return tuple(stages)


def _covering(side: int, stride: int) -> int:
    """A patch's side, such that patches overlap, and the last one reaches the image's edge."""
    least = min(max(stride + 1, 3), side)
    return least + (side - least) % stride
