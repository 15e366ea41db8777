"""One episode as a GIF."""

import io
import os
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from maple_evo.archive.contents import Contents, Entry
from maple_evo.envs.contract import Step
from maple_evo.envs.guard import Guarded
from maple_evo.envs.native import NativeEnv
from maple_evo.envs.screens import require_mujoco_screen
from maple_evo.envs.spec import EnvError, EnvFaultError
from maple_evo.envs.wrappers import is_from
from maple_evo.errors import InputError
from maple_evo.output.files import Place, output_file, write_file
from maple_evo.reuse.arena import Arena
from maple_evo.reuse.seat_check import check_seats
from maple_evo.rl_inner.rollout import Match, play

MAX_FRAMES, MAX_PIXELS = 400, 800  # longer episodes skip steps, and larger pictures shrink
MODES = ("rgb_array", "ansi")


def replay(
    entry: Entry, contents: Contents, file: Place, seed: int | None, trust_env: bool
) -> dict[str, Any]:
    path = output_file(file, ".gif")
    scores = entry.scores
    if seed is None:  # that of the scored episode nearest to the mean
        spread = np.where(scores.stderr > 0, scores.stderr, 1)
        seed = int(scores.seeds[np.square((scores.returns - scores.mean) / spread).sum(1).argmin()])
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed should be from 0 to {2**31 - 1:,}, not {seed}")

    with closing(_rendering_arena(contents, trust_env)) as arena:
        env = arena.env
        check_seats(entry.team, env.spec, contents.policies)

        def film(episode_seed: int) -> Any:
            camera: Any = _Camera(env, episode_seed)
            play(camera, [Match(entry.team, np.array([episode_seed]))], contents.policies)
            return camera

        camera = env.guarded("a replay", seed, film) if isinstance(env, Guarded) else film(seed)
        if isinstance(env, Guarded) and env.ending().failed:
            raise EnvFaultError(f"team {entry.team.id} fails on that seed: {env.guard.last_fault}")
    frames = list(camera.frames.values())
    rewards = np.array(camera.rewards)
    rewards[1:] *= env.spec.step_weights(len(rewards) - 1)[:, None]  # the first is the reset's
    totals = rewards.cumsum(axis=0) * env.spec.signs
    if isinstance(env, NativeEnv):
        from maple_evo.workbench.frames import draw_episode

        frames = draw_episode(camera.frames, totals, env.spec, entry.team.id)
    write_file(path, _gif(frames))
    returns = (totals[-1] + 0.0).tolist()
    return {"file": str(path), "seed": camera.seed, "steps": len(totals) - 1, "returns": returns}


def _rendering_arena(contents: Contents, trust_env: bool) -> Arena:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # pygame then needs no screen
    arena = Arena(contents, trust_env)
    env: Any = arena.env
    if isinstance(env, NativeEnv):
        if env.task.draw is None:
            raise InputError(f"{env.spec.name} cannot be drawn: give its Task a `draw` function")
        return arena
    if getattr(env.env, "render_mode", None) in MODES:
        return arena
    offered = getattr(env.env, "metadata", {}).get("render_modes", ())
    arena.close()
    for mode in MODES:
        if mode in offered:
            return Arena(contents, trust_env, [f"env.args.render_mode={mode}"])
    raise InputError(
        f"{env.spec.name} cannot be drawn: the render_modes in its metadata are {list(offered)}, "
        f"and a replay needs {' or '.join(MODES)}"
    )


class _Camera:
    """A batched environment that keeps a frame of every step, or of every 2nd, 4th and so on."""

    capacity = 1

    def __init__(self, env: Any, seed: int) -> None:
        self.spec = env.spec
        self.seed = seed
        self._env = env
        self._stride = 1
        self.frames: dict[int, Any] = {}  # by step
        self.rewards: list[NDArray[np.floating]] = []

    def reset(self, seeds: NDArray[np.int64]) -> Step:
        return self._filmed(self._env.reset(seeds))

    def step(self, actions: Any) -> Step:
        return self._filmed(self._env.step(actions))

    def _filmed(self, step: Step) -> Step:
        time = len(self.rewards)
        env = self._env
        self.rewards.append(step.objectives[0])
        if time == self._stride * MAX_FRAMES:
            self._stride *= 2
            self.frames = {t: frame for t, frame in self.frames.items() if t % self._stride == 0}
        if time % self._stride == 0 or not step.alive.any():
            draw = env.task.draw if isinstance(env, NativeEnv) else None
            self.frames[time] = draw(env.states[0].copy()) if draw else _picture(_rendered(env.env))
        return step


def _rendered(env: Any) -> object:
    if is_from("gymnasium_robotics", env):  # MaMuJoCo
        require_mujoco_screen()
    return env.render()


def _picture(frame: object) -> Image.Image:
    if isinstance(frame, str):
        from matplotlib import font_manager

        font = ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono"), 16)
        box = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox((12, 12), frame, font)
        picture = Image.new("RGB", (int(box[2]) + 12, int(box[3]) + 12), "white")
        ImageDraw.Draw(picture).text((12, 12), frame, "black", font)
    elif isinstance(frame, np.ndarray) and frame.ndim in (2, 3):
        pixels = 255 * frame if frame.dtype.kind == "f" and frame.max() <= 1 else frame
        picture = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
        zoom = max(MAX_PIXELS // 2 // max(picture.size), 1)  # for a grid with a pixel to a cell
        picture = picture.resize([zoom * side for side in picture.size], Image.Resampling.NEAREST)
    else:
        raise EnvError(f"env: render() returned {type(frame).__name__}, not a picture or text")
    picture.thumbnail((MAX_PIXELS, MAX_PIXELS))
    return picture


def _gif(frames: list[Image.Image]) -> bytes:
    """All frames get one size and one palette, so that nothing flickers."""
    width, height = np.max([frame.size for frame in frames], axis=0).tolist()

    def sheet(stacked: list[Image.Image]) -> Image.Image:
        whole = Image.new("RGB", (width, height * len(stacked)), "white")
        for row, frame in enumerate(stacked):
            whole.paste(frame, (0, row * height))
        return whole

    samples = sheet([*frames[:: len(frames) // 8 + 1], frames[-1]])
    palette = samples.quantize(255, Image.Quantize.MEDIANCUT)
    # Pillow matches colours on 6 bits, which would turn white into a near-white of the palette.
    palette.putpalette([255 if level > 247 else level for level in palette.getpalette() or ()])
    first, *rest = (
        sheet([frame]).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
    )
    pause = int(np.clip(round(8000 / len(frames), -1), 40, 400))  # milliseconds
    buffer = io.BytesIO()
    first.save(
        buffer,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[pause] * len(rest) + [1500],
        loop=0,
    )
    return buffer.getvalue()
