"""The shape of the cluster changes nothing in the result."""

import pytest
from harness import data
from harness.job import result_files


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("workers", [1, 3, 7])
@pytest.mark.parametrize(
    "app",
    [
        "puppet",
        "stats",
        "logreg",
        "linreg",
        "kmeans",
        "mlp",
        "gbdt",
        "fm",
        "allreduce",
        "large-arrays",
    ],
)
def test_workers_and_threads_change_nothing(box, table, app, workers, threads):
    job = box.start(data.apps_on(table)[app], workers=workers, threads=threads)
    job.ends_with_calm_bytes()


@pytest.mark.parametrize(("workers", "threads"), [(1, 2), (3, 1), (7, 2)])
@pytest.mark.parametrize("app", ["pagerank", "components", "sssp"])
def test_nor_in_a_graph(box, graph_apps, app, workers, threads):
    box.start(graph_apps[app], workers=workers, threads=threads).ends_with_calm_bytes()


@pytest.mark.parametrize("how", ["job", "debug"])
def test_nor_does_a_processor_without_fma(box, puppet, how):
    app = [*puppet, "--steps", 3, "--libm", 5000]

    def result():
        name = f"out-{len(box.commands)}"
        if how == "job":
            box.start(app, job=name, output=name).exits(0)
        else:
            box.command("debug", "--into", name, *app).exits(0)
        return result_files(box.folder / name)

    box.environment.pop("GLIBC_TUNABLES", None)
    usual = result()
    # The second has FMA, and a setting of the user's that ours must not yield to.
    for features in ("-FMA,-FMA4,-AVX2", "-RTM"):
        box.environment["GLIBC_TUNABLES"] = f"glibc.cpu.hwcaps={features}"
        assert result() == usual, features


def test_every_row_counts_once_in_every_step(box, puppet):
    job = box.start(puppet, workers=3).exits(0)
    assert job.read_json("result.json")["rows_counted"] == data.ROWS * data.STEPS


@pytest.mark.parametrize("change", [["--seed", 2], ["--sample", 0.6], ["--state", "1KiB"]])
def test_the_puppets_result_is_sensitive(box, puppet, change):
    # Or the comparisons in all other tests would prove nothing.
    job = box.start(puppet + change).exits(0)
    assert result_files(job.output)["result.json"] != box.calm_result(puppet)["result.json"]


def test_uncombined_results_give_the_same_checksum(box):
    app = ["allreduce", "--bytes", "4KiB", "--steps", 20]
    job = box.start([*app, "--no-combine"], workers=3).exits(0)
    assert result_files(job.output) == box.calm_result(app)


def test_more_workers_than_rows(box):
    table = data.write_table(box.folder / "two.csv", rows=2)
    job = box.start(data.puppet_on(table), workers=7).ends_with_calm_bytes()
    assert job.read_json("result.json")["rows_counted"] == 2 * data.STEPS


def test_more_workers_than_partitions(box, puppet):
    box.start([*puppet, "--partitions", 1], workers=4).ends_with_calm_bytes()
