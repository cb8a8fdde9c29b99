"""Following an event log while it is written."""

import json


class EventLog:
    def __init__(self, path):
        self.path = path
        self._offset = 0
        self._events = []

    def fresh(self):
        """The events that no call has read yet."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                unread = file.read()
        except FileNotFoundError:
            return []
        whole = unread[: unread.rfind(b"\n") + 1]
        self._offset += len(whole)
        events = [json.loads(line) for line in whole.splitlines()]
        self._events += events
        return events

    def all(self):
        self.fresh()
        return self._events

    def named(self, name, **fields):
        """Each field is a value to equal, or a test for the value."""
        return [
            event
            for event in self.all()
            if event["event"] == name
            and all(key in event and _fits(event[key], wanted) for key, wanted in fields.items())
        ]


def _fits(value, wanted):
    return wanted(value) if callable(wanted) else value == wanted
