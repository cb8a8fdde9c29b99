"""What the puppet plugin is to do, and where. plugins/cues.cc carries it out."""

from dataclasses import dataclass

ANY = -1


@dataclass(frozen=True)
class Cue:
    action: str  # hold, sleep, abort, crash, overflow, oom-kill, bad-alloc, throw or wobble
    point: str  # load, compute, update, write or finish
    step: int = ANY
    partition: int = ANY
    scope: str = "always"  # or once, or first-process
    milliseconds: int = 0

    def line(self):
        return " ".join(map(str, vars(self).values())) + "\n"


def hold(point, step=ANY, partition=ANY, scope="always"):
    """Blocks there until Job.release(). One that is never released is a hang."""
    return Cue("hold", point, step, partition, scope)


def pause_before(step):
    """Holds every partition, so the job rests with the step before committed."""
    return hold("compute", step)
