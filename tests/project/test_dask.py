"""The Dask example, on worker processes that listen on loopback alone."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/dask_fit.py"


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("distributed")
    pytest.importorskip("minigrad_scipy")
    return runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def client(example):
    with example["connect"](None, workers=2) as client:
        yield client


def test_the_workers_agree_with_one_process(example, client):
    def state(dask_worker):
        signatures = len(dask_worker.compiled_loss._cache.recordings)
        return os.getpid(), "minigrad_scipy" in sys.modules, signatures

    addresses = list(client.nthreads())
    shards = [
        client.submit(example["make_shard"], seed, 300, workers=[addresses[seed % 2]])
        for seed in range(4)
    ]
    whole = tuple(map(np.concatenate, zip(*client.gather(shards), strict=True)))
    for parameters in np.random.default_rng(0).normal(size=(3, 5)) / 2:
        value, gradient = example["value_and_grad"](parameters, client, shards)
        want, want_gradient = mg.value_and_grad(example["loss"])(parameters, whole)
        np.testing.assert_allclose([value, *gradient], [want, *want_gradient], rtol=1e-10)

    # The example never imports the plugin: each worker has found it through its entry point.
    processes, has_plugin, signatures = zip(*client.run(state).values(), strict=True)
    assert len({*processes, os.getpid()}) == 3
    assert (has_plugin, signatures) == ((True, True), (1, 1))


def test_a_compiled_function_can_be_sent_to_a_worker(client):
    assert client.submit(mg.jit(mg.grad(lambda x: x**3)), 2.0).result() == 12


def test_everything_listens_on_loopback(client):
    def hosts(server):
        sockets = server.http_server._sockets.values()
        return {server.ip, *(socket.getsockname()[0] for socket in sockets)}

    found = [
        hosts(client.cluster.scheduler),
        *client.run(lambda dask_worker: hosts(dask_worker)).values(),
    ]
    assert found == [{"127.0.0.1"}] * 3


def test_the_script_fits_the_model_on_a_given_scheduler(client):
    options = ["--scheduler", client.scheduler.address, "--shards", "2", "--rows", "20000"]
    output = subprocess.check_output([sys.executable, EXAMPLE, *options], text=True)
    assert float(output.splitlines()[-1].split()[1]) == pytest.approx(3.0, abs=0.2)
