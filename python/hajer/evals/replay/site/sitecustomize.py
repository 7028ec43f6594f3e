"""Under --record and --replay this folder leads PYTHONPATH, so each Python that the run starts loads this file."""

import importlib.util
import os
import sys


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [each for each in sys.path if each != folder]
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)  # The one that this file hid.
    sys.modules.setdefault(__name__, this)
    if sys.version_info < (3, 11):  # noqa: UP036
        return
    if not importlib.util.find_spec("hajer"):
        package = os.path.normpath(os.path.join(folder, "..", "..", "..", "__init__.py"))
        spec = importlib.util.spec_from_file_location("hajer", package)
        assert spec and spec.loader
        sys.modules["hajer"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["hajer"])
    importlib.import_module("hajer.evals.replay.clients").patch_on_import()


if "HAJER_EVAL_REPLAY" in os.environ and sys.version_info[0] > 2:
    _start()
