"""The shipped pool: Kubernetes runs the agents, and a job is given in the login pod."""

import json
from concurrent.futures import ThreadPoolExecutor

from cluster import Volume, eventually

BSP_RUN = ["exec", "deploy/bsp-pool-login", "--", "bsp-run"]
POOL = ["--on", "pool", "--zk", "zookeeper:2181", "--pool-secret", "/pool/secret"]


def test_a_job_on_the_shipped_pool_outlasts_the_eviction_of_its_agent(user, cluster):
    def bsp_run(*words):
        return cluster.kubectl(*BSP_RUN, *words)

    def agents():
        return json.loads(bsp_run("status", "--json", *POOL))["agents"]

    secret = ["secret", "generic", "bsp-pool", "--from-file=secret=/dev/stdin"]
    cluster.kubectl("create", *secret, stdin=b"the secret of the pool")
    cluster.provide_volume("bsp-pool")
    cluster.apply_shipped("pool.yaml")
    deployments = ["deploy/bsp-pool", "deploy/bsp-pool-login"]
    with ThreadPoolExecutor() as background:
        try:
            cluster.kubectl("wait", "--for=condition=Available", "--timeout=240s", *deployments)
            eventually(lambda: cluster.attempt(*BSP_RUN, "status", *POOL).stdout, "the pool")
            eventually(lambda: len(agents()) == 3, "three agents")
            assert {agent["memory_bytes"] for agent in agents()} == {1 << 30}

            # Its steps take 15 s at least.
            app = ["allreduce", "--steps", 300, "--partitions", 2, "--compute-ms", 50]
            job = background.submit(bsp_run, *app, "--job", "j", "--output", "/data/out", *POOL)
            busy = eventually(lambda: [each for each in agents() if each["workers"]], "a worker")
            assert cluster.evict(busy[0]["agent"].rpartition(":")[0])
            job.result()
            eventually(lambda: len(agents()) == 3, "the agent's successor")
        finally:
            cluster.kubectl("delete", *deployments)

    volume = Volume(cluster, "bsp-pool", exists=True)
    assert volume.read("/data/out/result.json") == user.calm_result(app)["result.json"]
    assert b'"reason":"the agent is leaving"' in volume.read("/data/out/events.jsonl")
