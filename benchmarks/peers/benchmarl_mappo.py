"""BenchMARL's MAPPO on VMAS's navigation, for some CPU seconds. It prints its learning curve.

Arguments: the name of its settings, the seed, the seconds. Its evaluations' time is not counted.
"""

import json
import sys
import tempfile
import time
from typing import Any

import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models.mlp import MlpConfig

EPISODES = 64
# Its defaults suit a GPU. The second set has larger steps, fewer passes and more worlds.
SETTINGS = {
    "default": {},
    "quick": {"lr": 5e-4, "on_policy_n_envs_per_worker": 60, "on_policy_n_minibatch_iters": 6},
}


class OutOfTimeError(Exception):
    pass


class Curve(Callback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.points: list[tuple[float, float]] = []
        self._limit, self._spent, self._resumed = seconds, 0.0, time.process_time()

    def on_train_end(self, training_td: Any, group: str) -> None:
        self._spent += time.process_time() - self._resumed
        self._resumed = time.process_time()

    def on_evaluation_end(self, rollouts: list[Any]) -> None:
        returns = [episode["next", "agents", "reward"].sum(0).mean() for episode in rollouts]
        self.points.append((self._spent, float(torch.stack(returns).mean())))
        if self._spent > self._limit:
            raise OutOfTimeError
        self._resumed = time.process_time()


def main(settings: str, seed: str, seconds: str) -> None:
    torch.set_num_threads(1)
    config, curve = ExperimentConfig.get_from_yaml(), Curve(float(seconds))
    with tempfile.TemporaryDirectory() as folder:
        # It evaluates only if it has somewhere to write.
        reporting = {"render": False, "loggers": [], "create_json": True, "save_folder": folder}
        reporting |= {"evaluation_interval": 12_000, "evaluation_episodes": EPISODES}
        for key, value in (SETTINGS[settings] | reporting).items():
            setattr(config, key, value)
        experiment = Experiment(
            task=VmasTask.NAVIGATION.get_from_yaml(),
            algorithm_config=MappoConfig.get_from_yaml(),
            model_config=MlpConfig.get_from_yaml(),
            seed=int(seed),
            config=config,
            callbacks=[curve],
        )
        try:
            experiment.run()
        except OutOfTimeError:
            print(json.dumps(curve.points))


if __name__ == "__main__":
    main(*sys.argv[1:])
