"""`python benchmarks/gpu`"""

import sys
from pathlib import Path

# Python puts this folder on the path, but the package and the other benchmarks are in its parent.
sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

from gpu.command import main

main()
