"""What checkpoints cost a stateful job that is long enough to take some."""

from functools import partial

from harness.build import plugin

from groups import graphs, tables
from install import DATA_PACKAGES
from jobs import Job
from measure import Group
from report import Row

WIDTH = 16


def figures(app, **options):
    """A checkpoint counts from its start until it is durable, although steps go on meanwhile."""
    with Job(app, **options) as job:
        report = job.finish()
        return {
            "share": report["seconds"]["commit"] / report["seconds"]["total"],
            "seconds": report["seconds"]["total"],
            "taken": sum("bytes" in commit for commit in job.events("committed")),
            "memory": report["peak_rss_bytes"]["worker"],
        }


def rows_for(case, found):
    yield Row(f"{case}: checkpoints' share of the run", "share", found["share"], most=0.05)
    yield Row("  checkpoints", "count", found["taken"])
    yield Row("  the run", "seconds", found["seconds"])


def of_a_graph(settings):
    edges = settings.rows(graphs.EDGES)
    options = {"input": graphs.graph("skewed", edges, "pagerank")}
    options["iterations"] = settings.pick(600, 10)
    found = settings.medians({"": partial(figures, "pagerank", **options)})[""]
    return rows_for(f"pagerank, {edges:,} edges", found)


def of_a_table(settings):
    rows = settings.rows(tables.ROWS)
    options = {"rows": rows, "width": WIDTH, "steps": settings.pick(50_000, 100)}
    options |= {"workers": tables.WORKERS, "partitions": tables.WORKERS, "threads": 1}
    found = settings.medians({"": partial(figures, plugin("table_probe"), **options)})[""]
    yield from rows_for(f"a table of {rows:,} rows", found)
    share = rows * (2 * 4 * WIDTH + 16) / tables.WORKERS
    yield Row("  a worker's peak memory", "bytes", found["memory"], "its share of the table", share)


GROUP = Group(
    "the cost of a stateful job's checkpoints", [of_a_graph, of_a_table], pypi=DATA_PACKAGES
)
