"""The audit log's format, written from docs/audit.md and sharing no code with the product."""

import hashlib
import json

from .lines import Json


class Chain:
    def __init__(self) -> None:
        self.seq = 0
        self.hash = "0" * 64

    def seal(self, members: str) -> bytes:
        """The next line, around members that are JSON already: the time, the event and its fields."""
        self.seq += 1
        hashed = f'{{"v":1,"seq":{self.seq},{members},"prev":"{self.hash}'.encode()
        self.hash = hashlib.sha256(hashed).hexdigest()
        return hashed + f'","hash":"{self.hash}"}}\n'.encode()

    def line(self, event: str, fields: Json, time: str = "2027-01-04T12:00:00.000Z") -> bytes:
        return self.seal(members(event, fields, time))


def members(event: str, fields: Json, time: str) -> str:
    return json.dumps({"time": time, "event": event, **fields}, separators=(",", ":"), ensure_ascii=False)[1:-1]
