"""Starts real ranks, which run the checks in `sharded_ranks.py`."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from backends import needs_gpu

pytest.importorskip("torch")

HERE = Path(__file__).parent
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}


def torchrun(ranks, program, *arguments, folder=None):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]
    done = subprocess.run(
        [*command, program, *arguments],
        cwd=folder,
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )
    print(done.stdout, done.stderr)
    return done


@pytest.mark.parametrize(
    ("ranks", "transport", "place", "libraries"),
    [
        (1, "gloo", "cpu", "numpy"),
        (2, "gloo", "cpu", "numpy"),
        (3, "gloo", "cpu", "torch"),
        pytest.param(3, "gloo", "cuda", "torch", marks=needs_gpu),
        pytest.param(1, "nccl", "cuda", "torch,numpy,cupy,jax", marks=needs_gpu),
    ],
)
def test_sharded_structures_answer_as_plain_ones_do(ranks, transport, place, libraries, tmp_path):
    done = torchrun(ranks, HERE / "sharded_ranks.py", transport, place, libraries, tmp_path)
    assert done.returncode == 0 and "passed the_first_format_loads" in done.stdout


def test_the_others_raise_when_a_rank_dies_and_a_restart_loses_nothing(device, tmp_path):
    arguments = HERE / "sharded_ranks.py", "gloo", device, "numpy", tmp_path
    assert torchrun(3, *arguments, "die_while_saving").returncode != 0
    assert sorted(path.name for path in tmp_path.glob("raised-*")) == ["raised-0", "raised-1"]
    assert torchrun(1, *arguments, "restart").returncode == 0


@pytest.fixture
def alone(monkeypatch, tmp_path):
    """This process is the only rank."""
    place = {
        "RANK": "0",
        "LOCAL_RANK": "0",
        "WORLD_SIZE": "1",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "0",
    }
    for name, value in (place | LOOPBACK).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


def test_the_benchmark_runs_at_a_small_size(alone, monkeypatch, capsys):
    monkeypatch.syspath_prepend(HERE.parent)
    runpy.run_path(str(HERE.parent / "benchmark_sharded.py"))["main"](["--size=14", "--device=cpu"])
    assert "sharded.overhead@2^14" in capsys.readouterr().out


def test_the_manual(alone):
    page = (HERE.parents[2] / "docs/distributed.md").read_text()
    Path("program.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert len(runpy.run_path("program.py")["clicks"]) == 2
