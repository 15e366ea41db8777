"""The page about a study."""

import base64
from pathlib import Path

from maple_evo.errors import InputError
from maple_evo.outputs import Place, output_file, write_file
from maple_evo.report.page import template
from maple_evo.study import plots, presenting
from maple_evo.study.comparing import Comparison
from maple_evo.study.plan import Study


def write_study_report(study: Study, file: Place) -> Path:
    path, comparison = output_file(file, ".html", ".htm"), Comparison(study)
    if not comparison.tasks:
        raise InputError(f"no run in {study.folder} has finished; start with `maple-evo study`")
    pictures = {
        task: {
            kind: base64.b64encode(own).decode()
            for kind, own in plots.pictures(task, results).items()
        }
        for task, results in comparison.tasks.items()
    }
    page = template("study.html").render(
        name=study.name, method=presenting.METHOD, sections=presenting.sections(comparison),
        pictures=pictures,
    )  # fmt: skip
    return write_file(path, page.encode())
