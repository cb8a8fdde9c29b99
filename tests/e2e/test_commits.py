"""What a job keeps in ZooKeeper and in checkpoint files, and for how long."""

import pytest
from harness import data
from harness.cues import hold, pause_before
from harness.processes import kill
from harness.waiting import until
from harness.zookeeper import walk

STATE_SIZES = {"inline": "8", "chunks": "200KiB", "file": "2MiB"}
CHUNK_BYTES = 64 * 1024


def checkpoint_files(folder):
    """Oldest first."""
    return sorted(folder.rglob("e[0-9]*-*"), key=lambda path: int(path.name.split("-")[1]))


def assert_no_state(client, run):
    for folder in ("steps", "chunks"):
        assert not client.exists(f"{run}/{folder}") or not client.get_children(f"{run}/{folder}")
    assert not client.exists(f"{run}/layout") and not client.exists(f"{run}/ending")


@pytest.mark.parametrize("commit", ["trailing", "each"])
@pytest.mark.parametrize("place", STATE_SIZES)
def test_a_successor_recovers_each_form_of_commit(box, puppet, place, commit):
    app = [*puppet, "--state", STATE_SIZES[place]]
    job = box.start(app, pause_before(10), commit=commit).await_pause(10)
    run = box.run_path()
    with box.owner() as client:
        assert bool(client.get_children(f"{run}/chunks")) == (place == "chunks")
        assert bool(checkpoint_files(job.output)) == (place == "file")
        assert max(client.exists(path).dataLength for path in walk(client, run)) <= CHUNK_BYTES
        kill(job.leader())
        assert job.await_events("leader", 2)[1]["step"] == 9
        job.ends_with_calm_bytes()
        assert_no_state(client, run)
    assert job.committed_steps() == list(range(1, data.STEPS + 1))


def test_commit_each_holds_a_step_until_the_one_before_is_stored(box, puppet):
    steps = range(2, 12)
    job = box.start(puppet, *map(pause_before, steps), commit="each")
    job.await_pause(steps[0])
    run = box.run_path()
    with box.owner() as client:
        for step in steps:
            job.await_held("compute", step=step)
            assert client.exists(f"{run}/steps/{step - 1}")
            job.release()
    job.ends_with_calm_bytes()


def test_ten_thousand_steps_leave_few_znodes_and_then_none(box):
    table = data.write_table(box.folder / "few.csv", rows=8)
    app = [*data.puppet_on(table), "--steps", 10_001]
    job = box.start(app, pause_before(10_001), workers=1).await_pause(10_001)
    run = box.run_path()
    with box.owner() as client:
        assert len(client.get_children(f"{run}/steps")) <= 2
        assert len(walk(client, run)) < 30
        job.release()
        job.exits(0)
        assert_no_state(client, run)
        assert client.exists(f"{run}/outcome")


def test_keep_says_how_many_commits_stay(box, puppet):
    app = [*puppet, "--state", STATE_SIZES["file"]]
    job = box.start(app, pause_before(10), keep=4, commit="each").await_pause(10)
    with box.owner() as client:
        assert sorted(client.get_children(f"{box.run_path()}/steps")) == ["6", "7", "8", "9"]
    assert len(checkpoint_files(job.output)) == 4


def test_checkpoints_go_where_they_are_told_and_are_removed(box, puppet):
    store = box.folder / "store"
    app = [*puppet, "--state", STATE_SIZES["file"]]
    job = box.start(app, pause_before(10), checkpoints=store).await_pause(10)
    assert checkpoint_files(store) and not checkpoint_files(job.output)
    job.ends_with_calm_bytes()
    assert not list(store.iterdir())


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.fixture
def stopped_after_step_9(box):
    def stop(app):
        job = box.start(app, pause_before(10), commit="each").await_pause(10)
        job.kill_everything()
        return job

    return stop


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda path: path.write_bytes(path.read_bytes()[:1000]), lambda p: p.unlink()],
    ids=["flipped", "cut", "missing"],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(
    box, puppet, stopped_after_step_9, damage
):
    app = [*puppet, "--state", STATE_SIZES["file"]]
    damage(checkpoint_files(stopped_after_step_9(app).output)[-1])
    job = box.start(app).ends_with_calm_bytes()
    assert job.first_step_led() == 8
    assert [event["commit"] for event in job.events.named("damaged")] == ["steps/9"]


def test_with_every_checkpoint_damaged_the_job_starts_over(box, puppet, stopped_after_step_9):
    app = [*puppet, "--state", STATE_SIZES["file"]]
    for path in checkpoint_files(stopped_after_step_9(app).output):
        flip_a_bit(path)
    assert box.start(app).ends_with_calm_bytes().first_step_led() == 0


@pytest.mark.parametrize("place", ["inline", "chunks"])
def test_a_damaged_znode_falls_back_to_the_commit_before(box, puppet, stopped_after_step_9, place):
    app = [*puppet, "--state", STATE_SIZES[place]]
    stopped_after_step_9(app)
    run = box.run_path()
    with box.owner() as client:
        paths = [f"{run}/chunks/{name}" for name in client.get_children(f"{run}/chunks")]
        newest = max(paths or [f"{run}/steps/9"], key=lambda path: client.exists(path).czxid)
        content = client.get(newest)[0]
        client.set(newest, content[:-1] + bytes([content[-1] ^ 1]))
    assert box.start(app).ends_with_calm_bytes().first_step_led() == 8


def test_a_process_that_starts_after_the_end_exits(box, puppet):
    job = box.start(puppet, hold("finish"))
    job.await_held("finish")
    late = [box.join_words("worker"), box.join_words("master")]
    job.ends_with_calm_bytes()
    run = box.run_path()
    before = {path: path.stat().st_mtime_ns for path in job.output.rglob("*")}
    for words in late:
        box.command(*words).exits(0)
    assert {path: path.stat().st_mtime_ns for path in job.output.rglob("*")} == before
    with box.owner() as client:
        assert_no_state(client, run)
        until(lambda: not client.get_children(f"{run}/members"), "the members to go")


@pytest.mark.parametrize("keep", [1, 2])
def test_a_damaged_layout_is_agreed_again_and_the_steps_are_kept(
    box, puppet, stopped_after_step_9, keep
):
    stopped_after_step_9(puppet)
    with box.owner() as client:
        client.set(f"{box.run_path()}/layout", b"damaged")
    assert box.start(puppet, keep=keep).ends_with_calm_bytes().first_step_led() == 9


def test_a_clean_up_that_was_broken_off_is_completed(box, puppet, stopped_after_step_9):
    (run,) = (stopped_after_step_9(puppet).output / "_bsp").iterdir()
    (run.with_name(f"{run.name}-removed") / "left").mkdir(parents=True)
    box.start(puppet).ends_with_calm_bytes()
