"""How `format-1` and `format-1.json` were written. It must run on commit 08ce765.

    git worktree add ../release 08ce765
    PYTHONPATH=../release python tests/released/write_format_1.py

They stand for users' folders, so never write them again to make a test pass. A new format gets
a folder and a script of its own.
"""

import json
import os
import signal
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import calls
import pytest
from qnfl_qiskit.support.folders import open_folder
from qnfl_qiskit.workflows.studies.result import read_result
from qnfl_qiskit.workflows.studies.store import Store

import qnfl_qiskit as qnfl
from tests.backends.loopback import confine_client, guard_sockets
from tests.backends.stand_in import StandIn
from tests.cli.invoke import invoke_json

FOLDERS = Path(__file__).resolve().parent / "format-1"


@contextmanager
def case(name, ibm):
    """Work in the case's folder, and keep beside it the jobs that the service then has."""
    ibm.reset()
    (FOLDERS / name).mkdir(parents=True)
    with chdir(FOLDERS / name):
        yield
        if ibm.jobs:
            Path("service.json").write_text(json.dumps([job.request for job in ibm.jobs]))


@contextmanager
def unbroken(ibm):
    ibm.reset()
    with TemporaryDirectory() as scratch, chdir(scratch):
        yield


def interrupt_at(step):
    def callback(now):
        if now.step >= step:
            raise KeyboardInterrupt

    return callback


def finished(ibm):
    for name, call in calls.FINISHED.items():
        with case(name, ibm):
            numbers = {"stored": calls.numbers_of(call())}
            if name in calls.EVALUATIONS:
                measured = qnfl.evaluate("run", **calls.EVALUATIONS[name])
                numbers["evaluation"] = calls.numbers_of(measured)
        yield name, numbers


def cut_short(ibm):
    for name, call in calls.CUT_SHORT.items():
        cut = {"max_iterations": 1} if "steps" in name else {"callback": lambda now: now.step >= 1}
        with case(name, ibm):
            stored = calls.numbers_of(call(**cut))
        with unbroken(ibm):
            yield name, {"stored": stored, "unbroken": calls.numbers_of(call())}


def paid_cut_short(ibm):
    for name, call in calls.PAID_CUT_SHORT.items():
        with case(name, ibm), pytest.raises(KeyboardInterrupt):
            call(callback=interrupt_at(2 if "object" in name else 0))
        with unbroken(ibm):
            yield name, {"unbroken": calls.numbers_of(call())}


def killed(ibm):
    for name, command in calls.KILLED_COMMANDS.items():
        with case(name, ibm):
            if "unanswered" in name:
                ibm.fault("submit", ibm.kill, after=True)
            else:
                ibm.fault("poll", lambda: ibm.kill() if len(ibm.jobs) == 2 else None, times=99)
            assert ibm.spawn("-m", "qnfl_qiskit", *command).wait() == -signal.SIGKILL
            seed = json.loads(next(Path().rglob("run.json")).read_text())["seed"]
        with unbroken(ibm):
            seeded = command if "--seed" in command else [*command, "--seed", seed]
            result = qnfl.load_result(invoke_json(*seeded)["folder"])
            yield name, {"unbroken": calls.numbers_of(result)}


def studies(ibm):
    add = Store.add

    def add_some(store, done):
        """As after a kill: one point has no trial yet, and the others have their first."""
        add(store, [(t, m) for t, m in done if t.repetition == 0 and t.point.samples != 3])

    for name, study in calls.STUDIES.items():
        with case(name, ibm), pytest.MonkeyPatch.context() as patch:
            if name == "paid-study":  # in the second trial, between its two jobs
                ibm.fault("usage", lambda: 401 if len(ibm.jobs) == 3 else None, times=999)
                with pytest.raises((qnfl.RunError, qnfl.InputError)):
                    calls.sweep(name)
            else:
                patch.setattr(Store, "add", add_some)
                calls.sweep(name)
            result = read_result(open_folder("study"))
            stored = list(result.trials())
        with unbroken(ibm):
            whole = qnfl.sweep(study | {"seed": result.seed}, "study", workers=1)
            trials = [t | calls.problem_of(whole.replay(t).data) for t in whole.trials()]
            yield name, {"stored": stored, "unbroken": trials}


def paid_loss(ibm):
    with case("paid-loss", ibm):
        yield "paid-loss", {"stored": calls.paid_losses(2)}


def training_set(ibm):
    with case("training-set", ibm):
        calls.pairs_of_circuits().save("pairs.npz")
        yield "training-set", {"stored": calls.problem_of(qnfl.TrainingSet.load("pairs.npz"))}


def main():
    guard_sockets()
    FOLDERS.mkdir()
    with TemporaryDirectory() as home:
        ibm = StandIn(home)
        os.environ.update(ibm.environment)
        confine_client(setattr)
        writers = (finished, cut_short, paid_cut_short, killed, studies, paid_loss, training_set)
        numbers = dict(each for write in writers for each in write(ibm))
        ibm.close()
    for pattern in (".lock", "*.png", "*.pdf"):
        for file in FOLDERS.rglob(pattern):
            file.unlink()
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in numbers.items()]
    FOLDERS.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
