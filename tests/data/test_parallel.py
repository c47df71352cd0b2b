import math
import os
import signal
import subprocess
import sys
import threading
import time

import distributed
import psutil
import pytest

from edgeasc import EdgeascError
from edgeasc.parallel import cores, parallel_map
from tests.data.corpora import build, class_folders, contents
from tests.processes import eventually, has_ended


@pytest.mark.parametrize("threads", [True, False])
def test_results_come_in_order_and_errors_come_through(threads):
    results = parallel_map(
        math.sqrt, [n * n for n in range(50)] + [-1], description="", threads=threads
    )
    assert [next(results) for _ in range(50)] == list(range(50))
    with pytest.raises(ValueError, match="math domain"):
        next(results)


def test_work_does_not_run_far_ahead_of_its_consumer():
    started = []
    results = parallel_map(started.append, range(1000), description="", threads=True, workers=2)
    next(results)
    time.sleep(0.1)
    assert len(started) < 20


def test_a_worker_that_dies_is_a_clear_error():
    with pytest.raises(EdgeascError, match="worker died"):
        list(parallel_map(os._exit, [1], description=""))


def test_an_error_stops_the_other_workers_at_once():
    before = set(psutil.Process().children())
    with pytest.raises(ValueError, match="non-negative"):
        list(parallel_map(time.sleep, [-1, 3600, 3600], description=""))
    assert not [
        p for p in set(psutil.Process().children()) - before if "spawn_main" in str(p.cmdline())
    ]


def test_no_worker_outlives_a_killed_parent():
    script = (
        "import time; from edgeasc.parallel import parallel_map\n"
        "for _ in parallel_map(time.sleep, [0, 3600, 3600], description=''): print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert children
    eventually(lambda: all(map(has_ended, children)))


def test_the_number_of_workers_can_be_set(monkeypatch):
    monkeypatch.setenv("EDGEASC_JOBS", "3")
    assert cores() == 3
    monkeypatch.setenv("EDGEASC_JOBS", "many")
    with pytest.raises(EdgeascError, match="EDGEASC_JOBS"):
        cores()


def test_a_cluster_that_loses_a_worker_gives_the_same_dataset(tmp_path):
    corpus = class_folders(tmp_path / "corpus", count=40, seconds=5)
    build(tmp_path / "local", corpus)
    journal = tmp_path / "cluster/.work/cutting/journal.jsonl"
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # where its plain HTTP routes listen
        local_directory=str(tmp_path),
    ) as cluster:
        victim, killed_early = cluster.workers[0].pid, []

        def kill():
            eventually(journal.exists)
            os.kill(victim, signal.SIGKILL)
            killed_early.append(len(journal.read_bytes().splitlines()) < 70)

        killer = threading.Thread(target=kill)
        killer.start()
        build(tmp_path / "cluster", corpus, scheduler=cluster.scheduler_address)
        killer.join()
    assert killed_early == [True]
    assert contents(tmp_path / "cluster/dataset") == contents(tmp_path / "local/dataset")


def test_sampling_frames_amid_thread_local_garbage_does_not_deadlock_a_worker():
    program = """
import gc, sys, threading
from edgeasc.parallel import _task

def sample():
    return sys._current_frames()

def litter(_):
    for threshold in range(1, 200):
        gc.collect(0)
        cycle = [threading.local()]
        cycle.append(cycle)
        del cycle
        gc.set_threshold(threshold % 8 + 1)
        sample()
        gc.set_threshold(700)

_task(litter, None)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
