"""The commands. Each is a thin layer over the Python API, and imports only what it needs."""

import contextlib
import importlib.metadata
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from maple_evo.commands import printing
from maple_evo.errors import InputError
from maple_evo.results import Archive

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or its archive.h5.")]
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY.PATH=VALUE", help="Override a key; may be repeated."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]


def _version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("maple-evo"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train teams of agents under conflicting objectives, and keep the best trade-offs."""


@app.command()
def run(
    config: ConfigFile,
    overrides: Overrides = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
    as_json: Json = False,
) -> None:
    """Train, alone or under mpirun. Running the same config again resumes it.

    Example: mpirun -n 2 maple-evo run config.yaml --set budget.minutes=3
    """
    from maple_evo.training import train

    with contextlib.redirect_stdout(sys.stderr):  # an environment's own prints are not results
        path, leads = train(config, overrides or (), quiet)
    if leads:
        printing.show_archive(Archive(path, weights=False), as_json)


@app.command()
def check(config: ConfigFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Try the environment, and estimate the run's time and memory. Nothing is written.

    Example: maple-evo check config.yaml
    """
    from maple_evo.checking import check_config

    with contextlib.redirect_stdout(sys.stderr):
        report = check_config(config, overrides or ())
    printing.show_check(report, as_json)


@app.command()
def init(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("config.yaml"),
    env: Annotated[
        str, typer.Option(help="A task, momaland:NAME or module:factory.")
    ] = "assurance",
    method: Annotated[str, typer.Option(help="A method from `maple-evo list`.")] = "maple",
) -> None:
    """Write a commented config, by default config.yaml. It never overwrites a file.

    Example: maple-evo init drones.yaml --env momaland:catch_v0
    """
    from maple_evo.config.template import template

    text = template(env, method, file.stem)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"cannot create {file}: {error.strerror}") from None
    print(f"wrote {file}; train it with: maple-evo run {shlex.quote(str(file))}")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the tasks, methods and learners, and which extra each needs."""
    from maple_evo.registry import catalogue

    printing.show_catalogue(catalogue(), as_json)


@app.command()
def inspect(run: Run, as_json: Json = False) -> None:
    """Show the front and any saved teams. Works during a run.

    Example: maple-evo inspect runs/out/assurance
    """
    printing.show_archive(Archive(run, weights=False), as_json)


@app.command()
def compose(
    run: Run,
    members: Annotated[str, typer.Option(metavar="ID,ID,...", help="One member per seat.")],
    episodes: Annotated[
        int | None, typer.Option(help="By default the run's report_episodes.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Teams with the same seed play the same episodes.")] = 0,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep it in the archive.")
    ] = None,
    trust_env: Annotated[
        bool, typer.Option("--trust-env", help="Run the environment code that the archive names.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Build a team from archived members, and evaluate it on fresh episodes.

    Example: maple-evo compose runs/out/assurance --members a1b2,a1b2,77e0,77e0 --save mixed
    """
    archive = Archive(run)
    with contextlib.redirect_stdout(sys.stderr):
        team = archive.compose(members.replace(",", " ").split(), episodes, seed, save, trust_env)
    printing.show_composed(archive, team, as_json)
