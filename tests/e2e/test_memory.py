"""Memory budgets, spilling, and disks that fill up."""

import random

import pytest
from harness import build, data
from harness.cues import pause_before
from harness.processes import command_line, open_files

MIB = 2**20
measures_memory = pytest.mark.skipif(build.is_sanitized(), reason="sanitizers inflate memory")


def repeated_table(path, times):
    header, _, rows = data.write_table(path).read_text().partition("\n")
    path.write_text(f"{header}\n{rows * times}")
    return path


@pytest.fixture(scope="module")
def spilling_puppet(tmp_path_factory):
    """Its 3 MiB of numbers do not fit in --memory 1MiB."""
    table = repeated_table(tmp_path_factory.mktemp("spilling") / "rows.csv", times=50)
    return [*data.puppet_on(table), "--steps", 12]


@measures_memory
def test_a_gibibyte_of_uncombined_results_passes_through_a_small_master(box):
    app = ["allreduce", "--bytes", "8MiB", "--partitions", 128, "--steps", 2, "--no-combine"]
    job = box.start(app, memory="128MiB").exits(0)
    assert job.report["peak_rss_bytes"]["master"] < 256 * MIB
    assert job.report["spilled_bytes"] >= 2 * (1024 - 128) * MIB
    assert (job.output / "result.json").read_bytes() == box.calm_result(app[:-1])["result.json"]


@measures_memory
def test_input_four_times_the_budget_trains_from_disk(box):
    columns, rows, budget = 32, 2**19, 32 * MIB
    lines = [",".join(f"{(row * 7 + c * c) % 23}.1" for c in range(columns)) for row in range(1024)]
    table = box.folder / "wide.csv"
    table.write_text("".join(line + "\n" for line in lines) * (rows // len(lines)))
    app = ["kmeans", "--input", table, "--header", "no", "--partitions", 64, "--k", 3]
    job = box.start([*app, "--iterations", 3], workers=1, threads=2, memory=budget)
    report = job.ends_with_calm_bytes().report
    table.unlink()
    assert columns * rows * 8 == 4 * budget
    assert report["spilled_bytes"] > budget
    assert report["peak_rss_bytes"]["worker"] < 2 * budget


def write_tree_rows(path, rows):
    draw = random.Random(1)
    lines = [",".join(str(draw.randrange(100)) for _ in range(32)) for _ in range(1024)]
    path.write_text("".join(f"{int(line < '5')},{line}\n" for line in lines) * (rows // len(lines)))
    return ["gbdt", "--input", path, "--header", "no", "--label", 1, "--holdout", 0.25]


@measures_memory
def test_bins_and_validation_rows_stay_within_the_budget(box):
    rows, budget = 2**20, 32 * MIB  # They take 110 bytes a row.
    app = write_tree_rows(box.folder / "rows.csv", rows)
    app += ["--trees", 2, "--depth", 2, "--partitions", 128]
    report = box.start(app, workers=1, threads=2, memory=budget).ends_with_calm_bytes().report
    (box.folder / "rows.csv").unlink()
    # The program and the threads' partitions come on top. With all bins in memory it is 140 MiB.
    assert report["peak_rss_bytes"]["worker"] < 2.5 * budget


@pytest.mark.parametrize("sweep", [[], ["--sweep", "l2=1,5"]])
def test_bins_on_disk_grow_the_same_trees(box, sweep):
    app = write_tree_rows(box.folder / "rows.csv", 2**16)
    app += ["--trees", 3, "--depth", 3, "--partitions", 8, *sweep]
    job = box.start(app, workers=1, memory="2MiB").ends_with_calm_bytes()
    cells = 2**16 * 32 * 4
    assert job.report["spilled_bytes"] > 1.5 * cells


def test_spill_files_do_not_outlive_a_killed_process(box, spilling_puppet):
    job = box.start(spilling_puppet, pause_before(10), workers=1, memory="1MiB").await_pause(10)
    (worker,) = job.pids("worker")
    assert any(name.startswith(str(box.scratch)) for name in open_files(worker))
    job.kill_everything()
    assert not list(box.scratch.iterdir())
    assert box.start(spilling_puppet, memory="1MiB").ends_with_calm_bytes().report["spilled_bytes"]


def test_the_default_budget_follows_the_containers_limit(box, puppet, namespace):
    container = namespace("mount")
    container.run("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        limit = container.outside_view("/sys/fs/cgroup") / name
        limit.parent.mkdir(exist_ok=True)
        limit.write_text(f"{600 * MIB}\n")
    job = box.start(puppet, pause_before(10), under=container.enter, output=box.folder / "out")
    commands = map(command_line, [*job.await_pause(10).pids("worker"), job.leader()])
    budgets = [int(words[words.index("--memory") + 1]) for words in commands]
    assert 300 * MIB < sum(budgets) < 600 * MIB


@pytest.mark.parametrize("use", ["scratch", "checkpoints", "output"])
def test_a_full_disk_gives_a_clear_error_and_a_resumable_job(box, spilling_puppet, namespace, use):
    disk = box.folder / "disk"
    disk.mkdir()
    host = namespace("mount")
    host.run("mount", "-t", "tmpfs", "-o", "size=1m", "none", disk)
    app = spilling_puppet + (["--state", "2MiB"] if use == "checkpoints" else [])
    options = {"under": host.enter, "memory": "1MiB", "output": box.folder / "out", use: disk}
    assert not box.start(app, **options).exits(75, "No space left", disk, "resumes").pids()

    host.run("mount", "-o", "remount,size=64m", disk)
    job = box.start(app, **options)
    job.output = host.outside_view(job.output)
    job.ends_with_calm_bytes().exits(0, "resuming")


def test_a_limit_on_file_size_is_an_error_and_not_a_crash(box, puppet):
    app = [*puppet, "--state", "2MiB"]
    job = box.start(app, under=["prlimit", f"--fsize={MIB}"]).exits(75, "File too large")
    assert not job.events.named("lost")
    box.start(app).ends_with_calm_bytes()
