import multiprocessing
import os
import signal
import socket
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import pytest

from pyfoe import InputError
from pyfoe.tour import cluster, render_path, spiral
from pyfoe.tour.store import FrameFolder
from pyfoe.tour.workers import in_order


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("make", [ThreadPoolExecutor, processes])
def test_an_executor_renders_the_same_pixels(synthesizer, path, tmp_path, make):
    render_path(synthesizer, path, tmp_path / "here")
    with make(2) as executor:
        render_path(synthesizer, path, tmp_path / "there", executor=executor)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_few_tasks_are_pending_and_closing_cancels_them():
    tasks = []

    def submit(number):
        tasks.append(Future())
        if number == 0:
            tasks[0].set_result("first")
        return tasks[-1]

    results = in_order(submit, range(1000), max_pending=4)
    assert next(results) == "first"
    results.close()
    assert [task.cancelled() for task in tasks] == [False, True, True, True]


def test_dask_renders_the_same_pixels_though_a_worker_is_killed(
    synthesizer, scene, tmp_path, monkeypatch
):
    path = spiral(scene, 16)
    render_path(synthesizer, path, tmp_path / "here")
    monkeypatch.setenv("PYFOE_CACHE", str(tmp_path / "the workers' own cache"))
    write, killed = FrameFolder.write, []

    def write_and_kill(self, name, *frame):
        if name == "0002":
            killed.append(next(iter(client.run(os.getpid).values())))
            os.kill(killed[0], signal.SIGKILL)
        write(self, name, *frame)

    monkeypatch.setattr(FrameFolder, "write", write_and_kill)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local) as client,
    ):
        render_path(synthesizer, path, tmp_path / "there", scheduler=local.scheduler_address)
        assert not [name for name in local.scheduler.worker_plugins if name.startswith("pyfoe")]
    assert killed
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_a_scheduler_that_does_not_answer_is_named(synthesizer, path, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
            render_path(synthesizer, path, tmp_path, scheduler=address)
