"""Builds a run's environment, and checks that a stored run can go on in it."""

from pathlib import Path
from typing import NamedTuple

from maple_evo.archive.records import Scores, Team
from maple_evo.archive.state import Tree
from maple_evo.config.differences import check_unchanged, continued, with_stored_width
from maple_evo.config.schema import Config
from maple_evo.envs.contract import BatchedEnv
from maple_evo.envs.evidence import Evidence
from maple_evo.envs.fingerprint import Fingerprint
from maple_evo.envs.registry import is_ours
from maple_evo.envs.spec import EnvSpec
from maple_evo.envs.survey import Survey, survey
from maple_evo.errors import InputError
from maple_evo.pool.policy_store import PolicyStore
from maple_evo.pool.scheduler import Ranks
from maple_evo.pool.worker import Worker
from maple_evo.reuse.verify import StoredPlay, changed_error, difference

Parts = dict[str, Tree]


class Prepared(NamedTuple):
    config: Config  # with every default filled in
    survey: Survey
    parts: Parts  # of the checkpoint, if the run goes on from one


def prepare(ranks: Ranks, config: Config, folder: Path, parts: Parts) -> Prepared:
    """Starts rank 0's environment. `folder` is the config's."""
    worker = ranks.local
    if "engine" in parts or "ending" in parts:
        return _resumed(
            worker, continued(config, parts["identity"]["config"], folder), folder, parts
        )
    if parts:
        try:
            begun = with_stored_width(config, parts["identity"]["config"])
            return _resumed(worker, begun, folder, parts)
        except InputError:  # no generation has ended, so there is no result to be mixed up or lost
            pass
    worker.start(config.env, folder)
    found = survey(worker.env, config.env)
    return Prepared(config.resolved(worker.env.spec, ranks.cores), found, {})


def latest_results(parts: Parts) -> Tree | None:
    """The part with the record and the policies that were published last."""
    return parts.get("ending") or parts.get("engine")


def _resumed(worker: Worker, config: Config, folder: Path, parts: Parts) -> Prepared:
    identity, run = parts["identity"], str(config.output)
    spec, results = EnvSpec(**identity["spec"]), latest_results(parts)
    config = config.resolved(spec)
    row = results["ledger"]["history"]["rows"][-1] if results else {}
    check_unchanged(run, identity["config"], config.plain(), row)
    worker.start(config.env, folder, like=spec)
    fingerprint = identity["fingerprint"] and Fingerprint(**identity["fingerprint"])
    if found := difference(worker.env, _stored_play(spec, fingerprint, results)):
        raise changed_error(run, spec.name, found)
    return Prepared(config, _known(worker.env, config, fingerprint, identity), parts)


def _stored_play(
    spec: EnvSpec, fingerprint: Fingerprint | None, results: Tree | None
) -> StoredPlay:
    if not results:
        return StoredPlay(spec, fingerprint, {}, {})
    policy_store, stored = PolicyStore(), results["ledger"]["held_out"]["scores"]
    policy_store.restore(results["library"])
    scores = {Team.restored(team): Scores(**columns).finished for team, columns in stored}
    return StoredPlay(spec, fingerprint, scores, policy_store.policies)


def _known(env: BatchedEnv, config: Config, known: Fingerprint | None, identity: Tree) -> Survey:
    """What the first launch's survey found."""
    if known is None and not is_ours(config.env.name):  # an earlier format kept none
        known = Fingerprint.of(env)
    evidence = Evidence(config.env, env.spec)
    if surveyed := identity.get("survey"):
        evidence.restore(surveyed["evidence"])
    return Survey(known, evidence, has_chance=surveyed["has_chance"] if surveyed else True)
