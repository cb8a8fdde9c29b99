"""A pool of real agents on this machine, and jobs on it."""

import json

from .events import EventLog
from .sandbox import flags
from .waiting import until


class Agent:
    def __init__(self, command, log):
        self.command = command
        self.pid = command.pid
        self.log = log

    def await_events(self, name, count=1, **fields):
        def enough():
            found = self.log.named(name, **fields)
            assert len(found) >= count or self.command.is_running(), self.command.stderr
            return len(found) >= count and found

        return until(enough, f"{count} of {name} {fields} in {self.log.path}")

    def awaits(self, action, job, count=1):
        return self.await_events("reservation", count, action=action, job=job)[-1]

    @property
    def name(self):
        return self.await_events("registered")[0]["agent"]


class Pool:
    def __init__(self, box, zk=None):
        self.box = box
        self.zk = zk or box.zookeeper.address + box.chroot
        self.secret = box.folder / "pool.secret"
        self.secret.write_text(f"the secret of {box.chroot}\n")
        self.agents = []

    def start_agent(self, *words, under=(), **options):
        log = EventLog(self.box.folder / f"agent-{len(self.agents)}.jsonl")
        usual = {"zk": self.zk, "secret_file": self.secret, "slots": 1, "events": log.path}
        command = self.box.command("pool", *words, *flags(usual | options), under=under)
        self.agents.append(Agent(command, log))
        return self.agents[-1]

    def add(self, count=1, *words, **options):
        """Returns those agents, once they have registered."""
        agents = [self.start_agent(*words, **options) for _ in range(count)]
        for agent in agents:
            agent.await_events("registered")
        return agents

    def place(self):
        return {"on": "pool", "zk": self.zk, "pool_secret": self.secret}

    def start(self, app, *cues, job="job", **options):
        """Each job has an output of its own."""
        usual = {"job": job, "output": f"out-{job}", "env": "PUPPET_FOLDER"}
        return self.box.start(app, *cues, **(self.place() | usual | options))

    def status(self, *words, **options):
        return self.box.command("status", *words, *flags(self.place() | options))

    def census(self):
        """By the agents' names."""
        agents = json.loads(self.status("--json").exits(0).stdout)["agents"]
        return {agent["agent"]: agent for agent in agents}

    def audit(self, action, **fields):
        """Of all agents, in order of time."""
        found = [
            event
            for agent in self.agents
            for event in agent.log.named("reservation", action=action, **fields)
        ]
        return sorted(found, key=lambda event: event["time"])

    def agent_of(self, worker):
        (launch,) = until(lambda: self.audit("launch", pid=worker), f"the launch of {worker}")
        return next(agent for agent in self.agents if agent.name == launch["agent"])
