"""One superstep against Spark at its fastest: Java, with all partitions in one JVM."""

import os
import tempfile

from allreduce_peers import figures
from install import PEERS, SITE_PACKAGES, cached
from jobs import allreduce_steps
from measure import CORES, Group, run
from report import Row

SPARK_HOME = SITE_PACKAGES / "pyspark"
SOURCE = PEERS / "SparkAllreduce.java"


def make_jar(path):
    with tempfile.TemporaryDirectory() as classes:
        run("javac", "-proc:none", "-cp", SPARK_HOME / "jars/*", "-d", classes, SOURCE)
        run("jar", "--create", "--file", path, "-C", classes, ".")


def supersteps(settings):
    counts = settings.pick([2, 4, 16], [2])
    window = settings.pick(2, 0.1)
    os.environ.update(SPARK_HOME=str(SPARK_HOME), SPARK_LOCAL_IP="127.0.0.1")
    submit = [
        SPARK_HOME / "bin/spark-submit",
        *("--master", f"local[{CORES}]", "--conf", "spark.ui.enabled=false"),
        *("--class", SOURCE.stem, cached("spark-allreduce.jar", [SOURCE], make_jar)),
    ]
    found = settings.medians(
        {
            "ours": lambda: {count: allreduce_steps(count, 8, window)["step"] for count in counts},
            "Spark": lambda: figures(submit, window, counts),
        }
    )
    for count in counts:
        ours, theirs = found["ours"][count], found["Spark"][count]
        yield Row(f"{count} workers, 8 B", "seconds", ours, "Spark", theirs, 1 / 200)


GROUP = Group("a superstep, against Spark", [supersteps], ("default-jdk-headless",), ("pyspark",))
