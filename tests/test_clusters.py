"""Against a real Dask scheduler and two workers, on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client

import partwise as pw
from partwise._util.clusters import dask_cluster, distribute
from support import assert_same_detections, discs, shapes, threads_in_a_task, write_coco
from systems import KILL, cheap_copy


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and a function that starts one more worker."""
    folder, processes = tmp_path_factory.mktemp("dask"), []
    file, path = folder / "scheduler.json", os.pathsep.join([str(Path(__file__).parent), *sys.path])

    def start(kind, *arguments):
        command = [sys.executable, "-m", "dask", kind, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file, *arguments]
        processes.append(
            subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONPATH": path})
        )
        return processes[-1]

    def add_worker():
        return start("worker", "--nthreads", "1", "--no-nanny")

    try:
        start("scheduler", "--port", "0")
        add_worker(), add_worker()
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, 60)
            yield client, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def two_classes():
    large, small = discs(6, label="large"), discs(6, seed=20, radii=(8, 11), label="small")
    return pw.Dataset([*large, *small])


def test_the_commands_give_the_local_results(cluster, cli, tmp_path):
    client, _ = cluster
    remote = "--scheduler", client.scheduler.address
    write_coco(two_classes(), tmp_path)
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    cli("train", ".", "-o", "here")
    cli("train", ".", "-o", "there", *remote)
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()
    for number in range(300):  # More than are handed out at the start.
        cheap_copy(tmp_path / "images/train-0.png", tmp_path / f"images/z{number}.png")
    lines = cli("predict", "there", "images", "--json", *remote).stdout
    assert lines == cli("predict", "here", "images", "--json").stdout
    assert len(json.loads(lines.splitlines()[0])["detections"]) == 3
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= before + 3


def test_a_task_takes_one_core(cluster):
    with dask_cluster(cluster[0].scheduler.address):
        results = list(distribute(threads_in_a_task, None, range(8)))
    assert all(own == 1 and pools == {1} and pid != os.getpid() for own, pools, pid in results)


@pytest.mark.parametrize("work", ["training", "prediction"])
def test_a_worker_may_be_killed_midway(cluster, detector, figures, work):
    client, add_worker = cluster
    client.wait_for_workers(2, 60)
    pids, killed = client.run(os.getpid), []

    def kill_a_busy_worker():
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            time.sleep(0.005)
        os.kill(pids[busy[0]], KILL)
        killed.append(add_worker())

    def run():
        if work == "prediction":
            return list(detector.detect_many([sample.image for sample in figures[0]] * 5))
        return [pw.Detector().fit(two_classes()).detect(discs(1, seed=50)[0].image)]

    with dask_cluster(client.scheduler.address):
        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        remote = run()
        assert killed
    for there, here in zip(remote, run(), strict=True):
        assert_same_detections(there, here)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_classifiers_and_joblibs_own_processes(backend):
    images, labels = shapes(5)
    local = pw.StructureKernelClassifier(parts=1).fit(images, labels).margins(images)
    with joblib.parallel_config(backend, n_jobs=2):
        spread_out = pw.StructureKernelClassifier(parts=1).fit(images, labels).margins(images)
    np.testing.assert_array_equal(spread_out, local)


def test_a_wrong_address_is_explained(cli, model_file):
    done = cli("predict", model_file, ".", "--scheduler", "nonsense://", status=2)
    assert "no Dask scheduler" in done.stderr
