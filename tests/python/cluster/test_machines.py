"""Several processes give the trees of one, and none hangs when another fails."""

import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ranks import CASES, assert_same, free_ports, launch, outcome, step

MAIN_CASES = ["bagging", "goss", "categories", "ranking"]
CPU = {"device_type": "cpu"}
HALVES, THIRDS = [0, 0.5, 1], [0, 0.3, 0.7, 1]


@functools.cache
def alone(name):
    return outcome(name, CPU)


def assert_all_same(results, steps):
    for outcomes in results:
        for found, one in zip(outcomes, steps, strict=True):
            assert_same(found, alone(one["name"]))


@pytest.mark.parametrize(
    ("cuts", "valid_cuts", "divide_bytes"),
    [
        pytest.param([0, 0.85, 1], HALVES, 0, id="uneven-reduce-scatter"),
        pytest.param([0, 0, 0.4, 1], [0, 0.7, 1, 1], 1 << 30, id="empty-all-reduce"),
    ],
)
def test_processes_give_the_same_trees_and_metrics(cuts, valid_cuts, divide_bytes):
    steps = [step(name, cuts, valid_cuts, CPU) for name in CASES]
    variables = {"QUICKWOOD_DIVIDE_BYTES": divide_bytes}
    results = launch(len(cuts) - 1, steps, environment=lambda rank: variables)
    assert_all_same(results, steps)
    assert results[1][0]["device"] == f"cpu, 1 thread, rank 1 of {len(cuts) - 1}"


def test_every_tree_learner_gives_the_same_trees_under_torchrun():
    learners = ["serial", "data", "feature", "voting", "data_parallel"]
    steps = [step("bagging", THIRDS, params=CPU | {"tree_learner": name}) for name in learners]
    steps.append(step("goss", THIRDS, params=CPU, on={1: {"num_threads": 2}}))
    assert_all_same(launch(3, steps, torchrun=True), steps)


@pytest.mark.emulator
def test_processes_may_have_several_gpus_one_or_none():
    devices = {0: {"num_gpu": 2}, 1: {"device_type": "cuda"}, 2: CPU}
    steps = [step(name, [0, 0.5, 0.5, 1], THIRDS, on=devices) for name in MAIN_CASES]
    assert_all_same(launch(3, steps), steps)


def through_nccl(gpu):
    """The environment in which the processes of one machine can use NCCL on one card."""
    if gpu == "emulator":
        return lambda rank: {"QUICKWOOD_NCCL": "libemulated_nccl.so"}
    package = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nccl")
    if package is None:
        pytest.skip("needs NCCL from pip")
    library = os.path.join(next(iter(package.submodule_search_locations)), "lib/libnccl.so.2")
    # NCCL takes processes with different host ids for different machines.
    return lambda rank: {
        "QUICKWOOD_NCCL": library,
        "NCCL_HOSTID": f"host{rank}",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": 1,
    }


@pytest.mark.parametrize(("cuts", "divide_bytes"), [(HALVES, 1 << 30), ([0, 0.3, 0.3, 1], 0)])
def test_nccl_gives_the_same_trees(gpu, cuts, divide_bytes):
    size, variables = len(cuts) - 1, through_nccl(gpu)
    steps = [
        step(name, cuts, params={"device_type": "cuda", "verbosity": 1}) for name in MAIN_CASES
    ]
    steps = steps[size % 2 :: 2]
    results = launch(
        size,
        steps,
        environment=lambda rank: variables(rank) | {"QUICKWOOD_DIVIDE_BYTES": divide_bytes},
        torchrun=True,
    )
    assert_all_same(results, steps)
    for rank, outcomes in enumerate(results):
        assert f"Sums among the {size} ranks go through NCCL" in outcomes[0]["log"]
        assert gpu == "real" or outcomes[0]["gpus_used"] == [rank]


# ---- Failures ------------------------------------------------------------------------------------


def assert_errors(results, index, fragments):
    for rank, fragment in fragments.items():
        assert fragment in results[rank][index].get("error", ""), (rank, results[rank][index])


def test_ranks_that_differ_all_say_how_and_the_next_run_works():
    differences = [
        ({"num_leaves": 9}, 'rank 0 has "num_leaves=8" and rank 2 has "num_leaves=9"'),
        ({"max_bin": 63}, 'rank 0 has "max_bin=31" and rank 2 has "max_bin=63"'),
        ({"n_columns": 6}, "different columns"),
        ({"lambda_l2": -1}, "lambda_l2"),
        ({"fault": "raise"}, "ZeroDivisionError: in a callback"),
    ]
    steps = [step("goss", THIRDS, params=CPU, on={2: change}) for change, _ in differences]
    results = launch(3, [*steps, step("goss", THIRDS, params=CPU)])
    for index, (_, fragment) in enumerate(differences):
        assert_errors(results, index, dict.fromkeys(range(3), fragment))
    for outcomes in results:
        assert_same(outcomes[-1], alone("goss"))


FAULTS = [("kill", 120, "is gone"), ("stop", 3, "has stalled")]


def survive(fault, time_out_s, fragment, params, **options):
    endless = params | {"time_out_s": time_out_s, "num_iterations": 1000, "learning_rate": 0.01}
    steps = [
        step("goss", THIRDS, params=params),  # so that all have started when time begins to count
        step("goss", THIRDS, params=endless, on={2: {"fault": fault}}),
        step("goss", HALVES, params=params),
    ]
    results = launch(3, steps, abandoned=[2], **options)
    assert_errors(results, 1, {0: fragment, 1: fragment})
    for outcomes in results[:2]:
        assert outcomes[1]["seconds"] < 60
        assert_same(outcomes[2], alone("goss"))
    return results


@pytest.mark.parametrize(("fault", "time_out_s", "fragment"), FAULTS)
def test_a_lost_rank_is_named_and_the_next_run_works(fault, time_out_s, fragment):
    results = survive(fault, time_out_s, fragment, CPU)
    assert_errors(results, 1, dict.fromkeys([0, 1], "Rank 2 (127.0.0.1:"))


@pytest.mark.parametrize(("fault", "time_out_s", "fragment"), FAULTS)
def test_a_lost_rank_does_not_hang_nccl(gpu, fault, time_out_s, fragment):
    fault, params = fault + " in NCCL", {"device_type": "cuda"}
    results = survive(fault, max(time_out_s, 4), fragment, params, environment=through_nccl(gpu))
    if gpu == "emulator":
        said = "Rank 2 (127.0.0.1:" if "kill" in fault else "NCCL did not finish"
        assert_errors(results, 1, dict.fromkeys([0, 1], said))


@pytest.mark.emulator
def test_a_rank_out_of_memory_tells_the_others():
    steps = [
        step("goss", HALVES, params=CPU, on={1: {"device_type": "cuda", "gpu_memory_mb": size}})
        for size in (0, 4096)
    ]
    results = launch(2, steps)
    assert_errors(results, 0, {0: "Rank 1 failed: ", 1: "GPU memory"})
    assert_errors(results, 0, {0: "GPU memory"})
    for outcomes in results:
        assert_same(outcomes[1], alone("goss"))


# ---- What ships beside the library ---------------------------------------------------------------

ROOT = Path(__file__).parents[3]


def start(script, *arguments, **variables):
    command = [sys.executable, ROOT / script, *arguments]
    variables = {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def output(process):
    with process:
        try:
            text, _ = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0
    return text


def test_the_torchrun_example_scores_as_one_process_does():
    with free_ports(1) as (port,):
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port - 1, "QUICKWOOD_TIME_OUT_S": 120}
        place["QUICKWOOD_CLUSTER_TOKEN"] = "secret"
        processes = [
            start("examples/distributed/with_torchrun.py", WORLD_SIZE=size, RANK=rank, **place)
            for size, rank in [(1, 0), (2, 0), (2, 1)]
        ]
        one, first, second = map(output, processes)
    assert (first, second) == (one, "")
    assert float(one.split()[-1]) > 0.95


def test_the_one_machine_example(gpu):
    text = output(start("examples/distributed/one_machine.py"))
    assert "trained on 2 x " in text
    assert "same predictions as one device: True" in text


@pytest.mark.large
def test_the_scaling_benchmark(gpu):
    options = ["--rows", "3000", "--distinct-rows", "1000", "--leaves", "4", "--rounds", "1"]
    text = output(start("bench/scaling.py", "project", "--gpus", "2", *options))
    assert all(part in text for part in ("| 1/2 | 1,500 |", "| all-reduce |", "PROJECTED"))
    counts = "1,2" if gpu == "emulator" else "1"
    assert "True" in output(start("bench/scaling.py", "measure", "--gpus", counts, *options))
