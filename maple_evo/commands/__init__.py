"""The `maple-evo` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Math libraries start their thread pools when imported, and a rank needs one thread.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    # Imports make a million lasting objects, and collecting among them is a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from maple_evo.commands.app import app
    from maple_evo.errors import explain
    from maple_evo.tables import plain

    try:
        app(prog_name="maple-evo")
    except Exception as error:
        status, message = explain(error)
        print("\n".join(map(plain, message.split("\n"))), file=sys.stderr, flush=True)
        sys.exit(status)
