import os
import time

from hajer.project.retention import in_progress, prune_runs
from hajer.project.runs import runs_folder
from hajer.settings import load_settings


def test_pruning_keeps_the_newest_and_never_a_run_in_progress_or_a_strangers_folder():
    settings = load_settings()._replace(eval_runs_keep=2)
    running, crashed, *finished = (runs_folder(settings) / f"evalrun_{number:032x}" for number in range(6))
    stranger = runs_folder(settings) / "evalrun_notes"
    with in_progress(running):
        for age, folder in enumerate([running, stranger, crashed, *finished]):
            folder.mkdir(exist_ok=True)
            (folder / ("payload.json" if folder in finished else "other")).touch()
            os.utime(folder, (1000 + age, 1000 + age))
        prune_runs(settings, time.time())
        assert set(runs_folder(settings).iterdir()) == {running, stranger, *finished[-2:]}
