"""Jobs on a real YARN, launched from a host that reaches neither ZooKeeper nor a container."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import data, processes
from harness.build import BUILD
from harness.cues import Cue, pause_before
from harness.image import SOURCE
from harness.s3 import S3Server
from harness.waiting import until
from yarn_cluster import ADDRESS, QUEUE, SMALL_JVM, USER

# All that YARN or one of its shells would replace.
AWKWARD = "${USER} {{HOME}} <LOG_DIR> <CPS> $(echo) `echo` \"a\" 'b' %41 é; & #"


def kill_container(pid):
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    processes.await_death(pid)


def command_lines():
    lines = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            lines[int(pid)] = " ".join(processes.command_line(pid))
    return lines


def logs_of(yarn, application):
    files = (yarn.logs / application["id"]).rglob("*")
    return "".join(file.read_text(errors="replace") for file in files if file.is_file())


def test_training_survives_the_loss_of_the_leader_and_a_worker(user, yarn, clicks):
    remote = user.upload(clicks, f"{AWKWARD}.libsvm".replace("{", "(").replace("}", ")"))
    user.output += AWKWARD
    job = user.launch(["logreg", "--input", remote], queue=QUEUE, commit="each")
    job.await_events("started", 2, role="master")
    worker = job.await_events("leased", 1)[0]["pid"]
    job.await_event("committed", step=lambda step: step > 0)
    libraries = set(re.findall(r"/.*\.so\b.*", Path(f"/proc/{worker}/maps").read_text()))
    assert "--threads 1" in " ".join(processes.command_line(worker))
    kill_container(job.leader())
    kill_container(worker)
    job.exits(0)

    assert user.result() == user.calm_result(["logreg", "--input", clicks])
    assert json.loads(yarn.hdfs.read(f"{user.output}/report.json"))["failovers"] >= 1
    assert job.events.named("lost", pid=worker)
    assert {event["address"] for event in job.events.named("started", role="worker")} == {ADDRESS}
    assert libraries and all(path.startswith(f"{yarn.folder}/local/") for path in libraries)
    (application,) = yarn.applications(user.service)
    assert (application["finalStatus"], application["user"]) == ("SUCCEEDED", USER)
    assert application["queue"].endswith(QUEUE)
    user.assert_nothing_is_left()


def test_a_detached_job_with_a_plugin_is_mended_scaled_and_attached_to(user, yarn, puppet):
    remote, local = puppet
    user.environment["A_PASSWORD"] = "swordfish-of-the-test"
    first = user.launch([*remote, "--env", "A_PASSWORD"], pause_before(5), detach=True).exits(0)
    held = until(lambda: first.events.named("cue"), "the pause")[0]["pid"]
    user.move_to_a_new_machine()
    second = user.launch(remote)
    second.await_event("committed", step=4)
    assert "attaching" in second.stderr

    (application,) = yarn.applications(user.service)
    secret = yarn.hdfs.read(f"{user.own_files}/secret").decode()
    assert yarn.hdfs.list(f"/user/{USER}/.bsp-run")[user.job]["permission"] == "700"
    assert b"swordfish-of-the-test" in Path(f"/proc/{held}/environ").read_bytes()
    name = application["name"]
    stored = yarn.hdfs.read(f"/user/{USER}/.yarn/services/{name}/{name}.json").decode()
    seen = "".join([*command_lines().values(), stored, first.stderr, second.stderr])

    (steward,) = (pid for pid, line in command_lines().items() if "libexec/bsp-run steward" in line)
    for pid in (steward, second.leader(), held):
        kill_container(pid)
    second.await_events("admitted", 2)
    for role in ("master", "worker"):
        until(lambda role=role: len(running(role)) == 2, f"a new {role}")
    user.order("store", user.job, "set", "word", "swordfish").exits(0)
    assert user.order("store", user.job, "get", "word").exits(0).stdout == "swordfish"
    user.order("scale", user.job, 3).exits(0)
    until(lambda: len(running("worker")) == 3, "a third worker")
    assert user.job in user.order("status", "--on", "yarn").exits(0).stdout
    user.order("scale", user.job, 1).exits(0)
    until(lambda: len(running("worker")) == 1, "two workers to go")

    first.release()
    second.exits(0)
    assert user.result() == user.calm_result(local)
    assert [app["finalStatus"] for app in yarn.applications(user.service)] == ["SUCCEEDED"]
    seen += logs_of(yarn, application)
    assert "--secret-file" in seen and secret not in seen and "swordfish" not in seen
    user.assert_nothing_is_left()


def running(role):
    return [pid for pid, line in command_lines().items() if f"libexec/bsp-run {role}" in line]


def test_a_job_outlives_its_launcher_and_its_application_master(user, yarn, puppet):
    remote, local = puppet
    job = user.launch(remote, pause_before(5)).await_pause(5)
    processes.kill(job.pid)
    (manager,) = (
        pid
        for pid, line in command_lines().items()
        if "ServiceMaster" in line and user.service in line and "bash" not in line.split()[0]
    )
    kill_container(manager)
    # Hadoop loses the exit of a container that it has yet to recover, as docs/yarn.md says.
    application = yarn.applications(user.service)[-1]
    until(lambda: "[COMPONENT steward]: Recovered" in logs_of(yarn, application), "a new one", 0.5)
    job.release()
    assert yarn.await_end(user.service)["finalStatus"] == "SUCCEEDED"
    assert user.result() == user.calm_result(local)
    user.order("cancel", user.job).exits(0)
    user.assert_nothing_is_left()


def test_a_failed_job_shows_as_failed_and_resumes(user, yarn, puppet):
    remote, local = puppet
    failed = user.launch(remote, Cue("throw", "compute", 7, 2), commit="each")
    failed.exits(1, "a string has snapped")
    application = yarn.await_end(user.service)
    assert application["finalStatus"] == "FAILED"
    assert f"yarn logs -applicationId {application['id']}" in failed.stderr
    assert "a string has snapped" in logs_of(yarn, application)

    resumed = user.launch(remote).exits(0, "resuming")
    assert resumed.first_step_led() == 6
    assert user.result() == user.calm_result(local)
    user.assert_nothing_is_left()


def test_cancel_ends_a_running_job_as_killed(user, yarn, puppet):
    job = user.launch(puppet[0], pause_before(5)).await_pause(5)
    user.order("cancel", user.job).exits(0)
    job.exits(3)
    assert [app["finalStatus"] for app in yarn.applications(user.service)] == ["KILLED"]
    user.assert_nothing_is_left()


def test_an_interrupted_job_on_s3_is_cancelled_with_the_keys_that_it_had(user, yarn, puppet):
    with S3Server(user.folder / "s3", host=ADDRESS) as s3:
        keys = [word for pair in s3.environment.items() for word in ("--env", "=".join(pair))]
        job = user.launch([*puppet[0], *keys], pause_before(5), output=f"{s3.url}/out")
        job.await_pause(5).process.send_signal(signal.SIGINT)
        job.exits(130, "the same command resumes")
        assert yarn.await_end(user.service)["finalStatus"] == "KILLED"
        assert s3.files("out/_bsp")
        user.move_to_a_new_machine()
        user.order("cancel", user.job, "--on", "yarn").exits(0)
        assert not s3.files("out/_bsp")
    user.assert_nothing_is_left()


def test_a_tarball_and_a_property_of_the_users_and_a_worker_that_cannot_join(user, yarn):
    tree = user.folder / "ours"
    subprocess.run([BUILD / "lib/bsp-run/bundle", tree], check=True)
    start = tree / "bin/bsp-run"
    start.rename(tree / "bin/real")
    mark = user.folder / "has-failed"
    start.write_text(f"""#!/bin/sh
        if [ "$1" = worker ] && mkdir {mark}; then set -- "$@" --host absent0; fi
        exec "${{0%/*}}/real" "$@"
    """)
    start.chmod(0o755)
    subprocess.run(["tar", "-I", "gzip -1", "-cf", "ours.tgz", "ours"], cwd=user.folder, check=True)

    app = ["allreduce", "--steps", 3]
    option = f"yarn.service.am.java.opts={SMALL_JVM} -Dof.the.user=yes"
    job = user.launch(app, workers=1, masters=1, tarball="ours.tgz", yarn_property=option)
    job.await_event("admitted")
    managers = [line for line in command_lines().values() if "ServiceMaster" in line]
    assert any(user.service in line and "-Dof.the.user=yes" in line for line in managers)
    job.exits(0)
    assert user.result() == user.calm_result(app)
    (application,) = yarn.applications(user.service)
    assert "'absent0' names no address" in logs_of(yarn, application)
    assert application["finalStatus"] == "SUCCEEDED"


def test_the_example_runs_with_the_packed_tarball_and_yarn_alone(user, yarn):
    subprocess.run(
        ["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ"], cwd=user.folder, check=True
    )
    (tarball,) = user.folder.glob("*.tar.gz")
    table = data.write_table(user.folder / "rows.csv")
    table.write_text(table.read_text().replace("label", "clicked"))
    yarn.hdfs.write("/data/bsp-run/bsp-run.tar.gz", tarball.read_bytes())
    yarn.hdfs.write("/data/bsp-run/secret", b"the secret of the example")
    yarn.hdfs.write("/data/clicks/rows.csv", table.read_bytes())
    yarn.hdfs.call("PUT", "/data", "SETOWNER", owner=USER)
    example = (SOURCE / "deploy/yarn/example.json").read_text()
    (user.folder / "Yarnfile").write_text(example.replace("zookeeper:2181", yarn.zookeeper.address))

    yarn.client("app", "-launch", user.service, user.folder / "Yarnfile")
    assert yarn.await_end(user.service)["finalStatus"] == "SUCCEEDED"
    local = ["logreg", "--input", table, "--label", "clicked"]
    assert user.result("/data/model") == user.calm_result(local)
