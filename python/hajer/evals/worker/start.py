"""The file that the host runs. It loads its own folder as a package, under a name that shadows nothing."""

import importlib.util
import os
import sys

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    if sys.path[0] == folder:
        del sys.path[0]
    spec = importlib.util.spec_from_file_location("_hajer_worker", os.path.join(folder, "__init__.py"))
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    unwritten, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    importlib.import_module("_hajer_worker.main").main(unwritten)
