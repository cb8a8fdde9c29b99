"""The shipped pool: YARN runs the agents, and a job is given on a host that they reach."""

import json
import subprocess

from harness import processes
from harness.build import BUILD
from harness.cues import pause_before
from harness.image import SOURCE
from harness.sandbox import flags
from harness.waiting import until


def test_a_job_on_the_shipped_pool_outlasts_the_death_of_its_agent(user, yarn, puppet):
    subprocess.run([BUILD / "lib/bsp-run/bundle", user.folder / "tree"], check=True)
    subprocess.run(["tar", "-I", "gzip -1", "-cf", "tree.tgz", "tree"], cwd=user.folder, check=True)
    secret = user.folder / "pool.secret"
    secret.write_text("the secret of the pool")
    yarn.hdfs.write("/data/bsp-run/bsp-run.tar.gz", (user.folder / "tree.tgz").read_bytes())
    yarn.hdfs.write("/data/bsp-run/pool.secret", secret.read_bytes())
    shipped = (SOURCE / "deploy/yarn/pool.json").read_text()
    (user.folder / "Yarnfile").write_text(shipped.replace("zookeeper:2181", yarn.zookeeper.address))
    yarn.client("app", "-launch", user.service, user.folder / "Yarnfile")

    place = {"on": "pool", "zk": yarn.zookeeper.address, "pool_secret": secret}

    def agents():
        listed = json.loads(user.command("status", "--json", *flags(place)).exits(0).stdout)
        return [agent for agent in listed["agents"] if "trouble" not in agent]

    until(lambda: user.command("status", *flags(place)).wait() == 0, "the pool to be made", 1)
    until(lambda: len(agents()) == 3, "three agents", 1)
    assert {(agent["slots"], agent["memory_bytes"]) for agent in agents()} == {(1, 1536 << 20)}
    remote, local = puppet
    job = user.start(remote, pause_before(5), workers=3, output=f"hdfs://{user.output}", **place)
    job.await_pause(5).await_events("joined", 3)
    processes.kill(agents()[0]["pid"])
    # Only the container that YARN starts in its place has a slot.
    job.await_events("joined", 4)
    job.release()
    job.exits(0)
    assert user.result() == user.calm_result(local)
