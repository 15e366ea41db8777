import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import maple_evo

from harness import BIN, ROOT


@pytest.mark.long
def test_the_tutorial_runs_as_written_on_a_shorter_budget():
    text = (ROOT / "docs/tutorial.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    script = re.sub(r"budget.minutes=(\d)", r"budget.generations=\1", script)
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], env=env, check=True, stdin=subprocess.DEVNULL)
    (program,) = re.findall(r"```python\n(.*?)```", text, re.S)
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)

    final = maple_evo.open_archive("runs/out/gather").team("final")
    expected = final.act({"agent_0": [0] * 17})["agent_0"]
    assert list(map(float, printed.strip("[]\n").split())) == pytest.approx(expected, abs=1e-5)
    around = maple_evo.open_archive("runs/out/around")
    assert {team.members[3] for team in around.teams} == {final.members[3]}
    assert Path("report.html").exists() and Path("replay.gif").exists()
