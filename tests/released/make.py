#!/usr/bin/env python3
"""Has a release write its fixtures. As root: make.py BUILD_FOLDER EXAMPLE_SOURCES DESTINATION

The build folder needs bsp-run, its apps and the example plugins. They run in namespaces of their
own, under /mnt and with a neutral host name, so that the files say nothing of the machine.
"""

import hashlib
import json
import math
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

HERE = Path("/mnt")
BSP_RUN = HERE / "bsp-run/bin/bsp-run"
# A job's fingerprint covers the path, size and time of each input.
INPUT_TIME = 1_700_000_000

PLAIN = "--input inputs/plain.csv"
BINARY = f"{PLAIN} --label bought --ignore id,kind,spent"
MULTICLASS = f"{PLAIN} --label kind --ignore id,bought,spent"
NUMBER = f"{PLAIN} --label spent --ignore id,bought,kind"
MIXED = "--input inputs/mixed.csv --label bought --weight weight --ignore id"
EXPORTED = "--input inputs/exported.csv --label bought"
SPARSE = "--input inputs/sparse.libsvm"
TREES = "--trees 4 --depth 3"
NETWORK = "--hidden 4 --epochs 20"
FACTORS = "--factors 2 --epochs 10"

MODELS = {
    "linreg": f"linreg {NUMBER}",
    "linreg-mixed": f"linreg {MIXED}",
    "logreg-binary": f"logreg {BINARY}",
    "logreg-multiclass": f"logreg {MULTICLASS}",
    "logreg-mixed": f"logreg {MIXED}",
    "logreg-exported": f"logreg {EXPORTED}",
    "logreg-sparse": f"logreg {SPARSE}",
    "gbdt-binary": f"gbdt {BINARY} {TREES}",
    "gbdt-multiclass": f"gbdt {MULTICLASS} {TREES}",
    "gbdt-number": f"gbdt {NUMBER} {TREES}",
    "gbdt-mixed": f"gbdt {MIXED} --trees 8 --depth 4 --learning-rate 0.5",
    "gbdt-exported": f"gbdt {EXPORTED} {TREES}",
    "gbdt-sparse": f"gbdt {SPARSE} {TREES}",
    "forest-binary": f"gbdt --forest {BINARY} {TREES}",
    "forest-multiclass": f"gbdt --forest {MULTICLASS} {TREES}",
    "forest-number": f"gbdt --forest {NUMBER} {TREES}",
    "mlp-binary": f"mlp {BINARY} {NETWORK}",
    "mlp-multiclass": f"mlp {MULTICLASS} {NETWORK}",
    "mlp-number": f"mlp {NUMBER} {NETWORK}",
    "mlp-mixed": f"mlp {MIXED} {NETWORK}",
    "mlp-sparse": f"mlp {SPARSE} {NETWORK}",
    "fm-number": f"fm {NUMBER} --ids town {FACTORS}",
    "fm-mixed": f"fm {MIXED} {FACTORS}",
    "fm-sparse": f"fm {SPARSE} {FACTORS}",
    "kmeans": f"kmeans {PLAIN} --ignore id,bought,kind,spent --k 3",
    "kmeans-mixed": f"kmeans {MIXED} --k 3",
    "sweep": f"logreg {BINARY} --sweep l2=0.001,1 --folds 2",
}
# Each with the step after which it is stopped.
CHECKPOINTS = {
    "kmeans": (f"kmeans {PLAIN} --ignore id,bought,kind,town --k 12 --restarts 4", 8),
    "logreg": (f"logreg {MULTICLASS} --l2 0.000001", 3),
    "gbdt": (f"gbdt {BINARY} --trees 20 --depth 3 --holdout 0.2", 20),
    "gbdt-mixed": (f"gbdt {MIXED} --trees 20 --depth 3", 20),
    "logreg-exported": (f"logreg {EXPORTED} --l2 0.000001", 3),
    "allreduce": ("allreduce --bytes 1KiB --steps 50", 10),
    "forest": (f"gbdt --forest {MULTICLASS} --trees 10 --depth 3", 15),
    "mlp": (f"mlp {BINARY} {NETWORK} --holdout 0.2", 40),
    "fm": (f"fm {NUMBER} --ids town --factors 2 --epochs 4 --tolerance 0", 80),
    "pagerank": ("pagerank --input inputs/edges.txt --iterations 60", 12),
    "sssp": ("sssp --input inputs/edges.txt --source 0", 6),
    "sweep": (f"gbdt {BINARY} --depth 2 --sweep trees=2,30", 20),
}
EXAMPLES = {
    "mean": f"{PLAIN} --column spent",
    "mixture": f"{PLAIN} --column spent",
    "distinct": f"{PLAIN} --ignore id,age,income,town,kind,spent",
    "pi": "--steps 3",
    "sparse_fit": SPARSE,
    "influence": "--input inputs/edges.txt",
}
COMMON = ["--partitions", "3"]
PROCESSES = ["--instruction-set", "AVX2", "--masters", "1", "--workers", "1", "--threads", "1"]
PROCESSES += ["--memory", "1GiB", "--quiet"]


def coin(draw, log_odds):
    return int(draw.random() < 1 / (1 + math.exp(-log_odds)))


def plain_table(draw, rows, is_new):
    yield "id,age,income,town,bought,kind,spent"
    towns = ["north", "south", "east", "west"] + ["centre"] * is_new
    for row in range(rows):
        age, income, town = draw.gauss(0, 1), draw.gauss(0, 1), draw.choice(towns)
        score = 1.5 * age - income + (town == "north")
        kind = ["low", "middle", "high"][coin(draw, 2 * age) + coin(draw, 2 * income)]
        yield (
            f"r{row},{40 + 10 * age:.1f},{3000 + 500 * income:.2f},{town},"
            f"{coin(draw, score - 1)},{kind},{50 + 10 * score + draw.gauss(0, 3):.2f}"
        )


def mixed_table(draw, rows, is_new):
    """Dates, times, booleans, gaps and weights. New rows have further days."""
    yield "id,day,opened,member,age,town,weight,bought"
    for row in range(rows):
        day, hour = draw.randint(10, 24 if is_new else 21), draw.choice([8, 12, 18])
        member, age = draw.random() < 0.4, draw.gauss(0, 1)
        town = draw.choice(["north", "south", "east", ""])
        bought = coin(draw, 2 * (day % 3 - 1) + 2 * member + age + (hour == 12) - 1)
        yield (
            f"r{row},2024-03-{day},2024-03-01 {hour:02}:30:00,{member if row % 11 else ''},"
            f"{f'{40 + 10 * age:.1f}' if row % 7 else 'NA'},{town},"
            f"{draw.choice([0, 0.5, 1, 1, 2, 3])},{bought}"
        )


def exported_table(draw, rows, _is_new):
    """With pandas' index, and numbers as a spreadsheet shows them."""
    yield ",price,discount,bought"
    for row in range(rows):
        price, discount = draw.randint(1, 5), draw.choice([0, 10, 25])
        yield f"{row},${price}.99,{discount}%,{coin(draw, discount / 10 - price + row / 100)}"


def sparse_rows(draw, rows, _is_new):
    for _ in range(rows):
        entries = {index: draw.random() for index in sorted(draw.sample(range(1, 13), 4))}
        label = coin(draw, sum((index % 3 - 1) * 4 * value for index, value in entries.items()))
        yield " ".join([str(label), *(f"{index}:{value:.3f}" for index, value in entries.items())])


def edges(draw, rows, _is_new):
    """A ring in no order of ids, so that paths cross the partitions often, and a few chords."""
    ring = [0, *draw.sample(range(1, 10 * rows), rows - 1)]
    pairs = [*zip(ring, ring[1:], strict=False), *(draw.sample(ring, 2) for _ in range(rows // 30))]
    for source, target in pairs:
        yield f"{source} {target} {draw.randint(1, 40) / 4}"


def write_inputs():
    Path("inputs").mkdir()
    makers = {
        "plain.csv": plain_table,
        "mixed.csv": mixed_table,
        "exported.csv": exported_table,
        "sparse.libsvm": sparse_rows,
        "edges.txt": edges,
    }
    for name, lines in makers.items():
        draw = random.Random(name)
        files = {name: 300} if lines is edges else {name: 300, f"new-{name}": 24}
        for file, rows in files.items():
            path = Path("inputs", file)
            path.write_text("".join(f"{line}\n" for line in lines(draw, rows, file != name)))
            os.utime(path, (INPUT_TIME, INPUT_TIME))


def run(*words):
    subprocess.run([BSP_RUN, *words], check=True, stdout=subprocess.DEVNULL)


def run_in_process(words, output):
    output.parent.mkdir(parents=True, exist_ok=True)
    run("debug", "--into", output, *words)
    (output / "report.json").unlink(missing_ok=True)


def scoring_words(name, training_words):
    rows = Path(training_words[training_words.index("--input") + 1])
    return ["predict", "--model", f"models/{name}", "--input", f"inputs/new-{rows.name}"]


def make_model(name, words):
    output = Path("models", name)
    run(*words, *PROCESSES, "--output", output, "--job", name)
    # The sweep's output alone stays whole, since the page is large.
    for file in [] if name == "sweep" else ["report.html", "report.json", "events.jsonl"]:
        (output / file).unlink()
    run_in_process(scoring_words(name, words), Path("scores", name))


def start_and_await_step(job, words, step):
    """Returns the launcher and the events so far."""
    log = Path(f"/tmp/{job}.jsonl")
    log.touch()
    options = ["--output", f"/tmp/{job}", "--job", job, "--commit", "each", "--events", log]
    launcher = subprocess.Popen(
        ["nice", BSP_RUN, *words, *PROCESSES, *options], stdout=subprocess.DEVNULL
    )
    while launcher.poll() is None:
        events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        if any(each["event"] == "committed" and each["step"] >= step for each in events):
            return launcher, events
        time.sleep(0.001)
    sys.exit(f"{job} ended before step {step}")


def make_checkpoint(name, words, step):
    launcher, _ = start_and_await_step(f"stopped-{name}", words, step)
    launcher.send_signal(signal.SIGINT)
    if launcher.wait() != 130:
        sys.exit(f"{name} ended before it could be stopped")
    run("checkpoint", f"stopped-{name}", f"checkpoints/{name}")
    run_in_process(words, Path("continued", name))


def make_job_folder():
    """Of a job that loses its worker and then finishes, with the event log."""
    words = ["pagerank", "--input", "inputs/edges.txt", "--iterations", "40", *COMMON]
    launcher, events = start_and_await_step("ranks", words, 8)
    os.kill(next(each["pid"] for each in events if each["event"] == "joined"), signal.SIGKILL)
    if launcher.wait() != 0:
        sys.exit("the job has not survived its worker")
    private = shutil.ignore_patterns("secret", "zookeeper", "logs", "lock")
    shutil.copytree("/tmp/state/bsp-run/jobs/ranks", "jobs/ranks", ignore=private)


def make_all():
    write_inputs()
    jobs = {"input_time": INPUT_TIME, "models": {}, "scores": {}, "checkpoints": {}, "examples": {}}
    for name, command in MODELS.items():
        words = jobs["models"][name] = [*command.split(), *COMMON]
        jobs["scores"][name] = scoring_words(name, words)
        make_model(name, words)
    for name, (command, step) in CHECKPOINTS.items():
        words = jobs["checkpoints"][name] = [*command.split(), *COMMON]
        make_checkpoint(name, words, step)
    for name, command in EXAMPLES.items():
        words = jobs["examples"][name] = [*command.split(), *COMMON]
        run_in_process([f"bsp-run/tests/lib{name}.so", *words], Path("example-results", name))
    scoring = ["predict", "--model", "example-results/mixture", "--input", "inputs/new-plain.csv"]
    run_in_process([*scoring, "--plugin", "bsp-run/tests/libmixture.so"], Path("scores/mixture"))
    make_job_folder()
    Path("jobs.json").write_text(json.dumps(jobs, indent=1) + "\n")


def isolate(build):
    socket.sethostname("host")
    (HERE / "bsp-run").mkdir()
    for command in [
        ["mount", "--bind", build, HERE / "bsp-run"],
        ["mount", "-t", "tmpfs", "tmpfs", "/tmp"],
        ["ip", "link", "set", "lo", "up"],
    ]:
        subprocess.run(command, check=True)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME="/tmp", TMPDIR="/tmp", XDG_STATE_HOME="/tmp/state")
    os.chdir(HERE)


def main():
    if os.getpid() != 1:
        namespaces = ["--mount", "--uts", "--net", "--pid", "--fork", "--mount-proc"]
        os.execvp("unshare", ["unshare", *namespaces, sys.executable, *sys.argv])
    build, examples, destination = (Path(word).resolve() for word in sys.argv[1:])
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", HERE], check=True)
    isolate(build)
    make_all()
    shutil.copytree(examples, "example")
    shutil.copytree(HERE, destination, ignore=shutil.ignore_patterns("bsp-run"))
    files = sorted(path for path in destination.rglob("*") if path.is_file())
    sums = (
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(destination)}\n"
        for file in files
    )
    (destination / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    main()
