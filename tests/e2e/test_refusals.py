"""Bad usage, bad input and bad plugins end with status 2 and a message that names the cause."""

import pytest
from harness import data
from harness.build import is_sanitized, plugin
from harness.sandbox import EMBEDDED


@pytest.mark.parametrize(
    "words, phrase",
    [
        ([], "Usage"),
        (["nonesuch"], "allreduce"),
        (["allreduce"], "--output"),
        (["stats", "--output", "out"], "--input"),
        (["stats", "--output", "out", "--input", "absent.csv"], "absent.csv"),
        (["stats", "--output", "out", "--input", "absent/*.csv"], "absent/*.csv"),
        (["status", "nonesuch"], "no job nonesuch"),
        (["cancel", "nonesuch"], "no job nonesuch"),
        (["scale", "job"], "usage"),
        (["checkpoint", "job"], "usage"),
        (["check"], "check APP"),
        (["worker"], "--job"),
    ],
)
def test_bad_commands(box, words, phrase):
    assert box.command(*words).exits(2, phrase).stdout == ""


@pytest.mark.parametrize(
    "option, value, phrase",
    [
        ("--nonesuch", "1", "--nonesuch"),
        ("--workers", "-1", "--workers"),
        ("--workers", "many", "--workers"),
        ("--threads", "0", "--threads"),
        ("--partitions", "0", "--partitions"),
        ("--steps", "0", "--steps"),
        ("--bytes", "0", "--bytes"),
        ("--memory", "lots", "--memory"),
        ("--deadline", "soon", "--deadline"),
        ("--commit", "never", "trailing or each"),
        ("--min-ratio", "1.5", "--min-ratio"),
        ("--min-wait", "1s", "--min-ratio"),
        ("--ports", "9-1", "--ports"),
        ("--zk", "127.0.0.1:port", "--zk"),
        ("--on", "mars", "--on"),
        ("--job", "../escape", "job name"),
        ("--scratch", "absent", "absent"),
        ("--secret-file", "absent", "absent"),
        ("--config", "absent.toml", "absent.toml"),
        ("--events", "absent/log", "--events"),
        ("--from", "absent", "no checkpoint"),
    ],
)
def test_bad_options(box, option, value, phrase):
    box.command("allreduce", "--output", "out", option, value).exits(2, phrase)


def test_an_output_that_is_a_file_or_inside_the_input(box):
    table = data.write_table(box.folder / "in/rows.csv")
    box.start(["allreduce"], output=table).exits(2, "not a folder")
    box.start(["stats", "--input", "in"], output="in/out").exits(2, "inside --input")


def test_a_label_that_is_no_column(box, table):
    box.start(["logreg", "--input", table, "--label", "clicked"]).exits(2, "clicked", "label")


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    "row, phrase", [("1,2,3", "column"), ("1,2,3,0,5", "column"), ("1,oops,3,0", "oops")]
)
def test_a_malformed_row_is_named(box, row, phrase, workers):
    table = data.write_table(box.folder / "bad.csv")
    good = table.read_text().splitlines()
    table.write_text("\n".join([*good[:1499], row, *good[1499:], ""]))
    app = data.apps_on(table)["logreg"]
    job = box.start(app, workers=workers).exits(2, f"{table} line 1500", "column", phrase)
    assert not (job.output / "_SUCCESS").exists() and not job.pids()

    # Nothing was committed, so the mended input needs no --fresh.
    table.write_text("\n".join([*good, ""]))
    box.start(app).ends_with_calm_bytes()


def test_the_first_of_several_malformed_rows_is_named(box):
    table = data.write_table(box.folder / "bad.csv")
    lines = table.read_text().splitlines()
    lines[699] = lines[1299] = lines[1899] = "1,2"
    table.write_text("\n".join(lines))
    box.start(data.apps_on(table)["stats"], workers=3).exits(2, "line 700")


@pytest.mark.parametrize(
    "library, phrase",
    [(plugin("wrong_abi"), "rebuild"), (plugin("no_app"), "BSP_APP"), ("./absent.so", "absent.so")],
    ids=["wrong-abi", "no-app", "absent"],
)
def test_a_plugin_that_cannot_be_used(box, library, phrase):
    assert not box.start([library]).exits(2, "cannot load", phrase).output.exists()


def test_a_plugin_that_is_no_library(box):
    (box.folder / "text.so").write_text("This is not a library.\n" * 10)
    box.start(["./text.so"]).exits(2, "cannot load", "text.so")


def test_steps_that_run_out_during_set_up_are_a_failure(box, puppet):
    job = box.start([*puppet, "--steps", 2]).exits(1, "--steps 2", "setting up")
    assert not (job.output / "_SUCCESS").exists()


def test_without_java_the_message_says_what_to_install(box):
    box.environment["JAVA_HOME"] = str(box.folder / "absent")
    box.start(["allreduce"], zk=EMBEDDED).exits(75, "default-jre-headless", "--zk")


def test_a_server_that_cannot_start_is_quoted(box):
    box.environment["BSP_ZOOKEEPER_CLASSPATH"] = str(box.folder)
    job = box.start(["allreduce"], zk=EMBEDDED).exits(75, "Java said", "ZooKeeperServerMain")
    assert "default-jre-headless" not in job.stderr


@pytest.mark.parametrize("name", ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"])
def test_java_options_for_other_programs_do_not_reach_zookeeper(box, name):
    box.environment[name] = "-XX:+UseG1GC"
    box.start(["allreduce", "--steps", 1], zk=EMBEDDED).exits(0)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer reserves terabytes of addresses")
def test_a_job_runs_under_a_limit_on_its_address_space(box):
    limit = ["prlimit", f"--as={1 << 30}"]
    box.start(["allreduce", "--steps", 1], zk=EMBEDDED, under=limit, threads=1).exits(0)
