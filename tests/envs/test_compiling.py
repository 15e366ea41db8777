import subprocess
import sys
from pathlib import Path

KERNEL = """
import part
from maple_evo.envs.compiling import compiled
def kernel():
    return part.value()
kernel = compiled(kernel)
print(kernel(), sum(kernel.stats.cache_hits.values()))
"""
PART = "from numba.extending import register_jitable\n@register_jitable\ndef value(): return {}\n"


def test_a_kernel_is_cached_until_code_that_it_calls_changes():
    def run():
        return subprocess.check_output([sys.executable, "-B", "kernel.py"], text=True).split()

    Path("kernel.py").write_text(KERNEL)
    Path("part.py").write_text(PART.format(1))
    assert [run(), run()] == [["1", "0"], ["1", "1"]]
    Path("part.py").write_text(PART.format(2))
    assert run() == ["2", "0"]
