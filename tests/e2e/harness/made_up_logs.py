"""Event logs of jobs that are too large to run in a test. Each stretches a real job's log."""

import json
import math
import random

STEPS = 1_000_000
WORKERS = 256
SECONDS = 4000
SPIKE_AT = 654_350
SILENT = 1100
# About as many as a stored log keeps.
SAMPLES = 125
LOGGED_STEPS = range(50, STEPS + 1, 50)


def _line(event):
    return json.dumps(event, separators=(",", ":")) + "\n"


def _take_over(folder):
    """The real events by name, and the log, to write anew."""
    path = folder / "events.jsonl"
    real = {event["event"]: event for event in map(json.loads, path.read_text().splitlines())}
    (folder / "present.jsonl").unlink(missing_ok=True)
    return real, path.open("w")


def _sample(real, step):
    clock = step * SECONDS / STEPS

    def row(pid):
        busy = 0.5 + pid % 7 / 20
        seconds = {"load": 0, "compute": busy * clock, "transfer": 0.1 * clock}
        seconds["wait"] = clock - sum(seconds.values())
        silence = clock - 2000 if pid == SILENT and 2000 < clock < 2300 else 0
        facts = {"pid": pid, "seconds": seconds, "heartbeat_age_seconds": silence}
        return real["sample"]["workers"][0] | facts

    workers = [row(1000 + index) for index in range(WORKERS)]
    facts = {"time": real["job"]["time"] + clock, "phase": "stepping", "step": step}
    return real["sample"] | facts | {"workers": workers}


def write_long_job(folder, logged_steps=LOGGED_STEPS, late_steps=()):
    """A million steps on 256 workers. In each of the `late_steps`, backups cover for a worker."""
    real, log = _take_over(folder)
    start, host = real["job"]["time"], real["sample"]["host"]
    with log:
        log.write(_line(real["job"]))
        for step in range(1, STEPS + 1):
            if step in late_steps:
                log.write(
                    f'{{"time":{start + step * SECONDS / STEPS},"event":"speculated",'
                    f'"pid":{1000 + step % WORKERS},"host":"{host}","step":{step},'
                    f'"partitions":"{step % WORKERS}","reason":"it has taken twice as long"}}\n'
                )
            if step in logged_steps:
                loss = 50 if step == SPIKE_AT else 100 / (step + 100)
                log.write(
                    f'{{"time":{start + step * SECONDS / STEPS},"event":"committed","step":{step},'
                    f'"epoch":1,"metrics":{{"loss":{loss}}},"bytes":100,"seconds":0.001}}\n'
                )
            if step % (STEPS // SAMPLES) == 0:
                log.write(_line(_sample(real, step)))
        log.write(_line(real["finished"] | {"time": start + SECONDS}))


def _course(number, draw):
    """A trial's options, its metrics in each step, and how it ends."""
    rate, depth = 10 ** draw.uniform(-2.5, 0), draw.choice([2, 4, 6, 8])
    floor = 0.33 + 0.02 * (math.log10(rate) + 0.8) ** 2 + 0.002 * (depth - 6) ** 2
    ending = "failed" if number % 50 == 7 else "pruned" if rate < 0.01 else "done"
    steps = []
    for step in range(1, {"failed": 3, "pruned": 12, "done": 60}[ending] + 1):
        left = (0.69 - floor) * math.exp(-step * rate**0.5 / 2.5)
        overfitted = 1e-4 * step * rate * depth
        loss = 10.0**step if number == 9 else floor + left + overfitted
        objective = floor + left - 2 * overfitted
        steps.append({"objective": objective, "validation_logloss": loss})
    return {"learning-rate": f"{rate:.3g}", "depth": str(depth)}, steps, ending


def write_sweep(folder, trials, at_once=8):
    """A random search, in which trial 9 diverges and each fiftieth from 7 on fails."""
    real, log = _take_over(folder)
    draw = random.Random(1)
    waiting = [(f"trial-{n:03}", *_course(n, draw)) for n in range(trials)]
    running, step = [], 0

    def write(name, **fields):
        log.write(_line({"time": real["job"]["time"] + step * 1e-5, "event": name, **fields}))

    with log:
        log.write(_line(real["job"]))
        write("ranking", metric="validation_logloss", best="min")
        while waiting or running:
            step += 1
            while waiting and len(running) < at_once:
                running.append((step, *waiting.pop(0)))
            metrics = {}
            for trial in list(running):
                first, name, options, steps, ending = trial
                taken = step - first + 1
                metrics |= {f"{name}/{key}": value for key, value in steps[taken - 1].items()}
                metrics[name] = taken
                facts = {"trial": name, "of": trials, "step": step, "steps": taken}
                if taken == 1:
                    write("trial", **facts, state="running", options=options)
                if taken < len(steps):
                    continue
                running.remove(trial)
                last = {"score": steps[-1]["validation_logloss"]}
                last = {"cause": "<b id=made>it broke"} if ending == "failed" else last
                write("trial", **facts, state=ending, options=options, **last)
            write("committed", step=step, epoch=1, metrics=metrics)
        log.write(_line(real["sample"]) + _line(real["finished"]))
