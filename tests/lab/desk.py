"""A console and one client, for tests that look at what hosts do after the key."""

import re
from typing import Any

from .lab import Lab
from .lines import Json

PASSWORD_PROMPT = "sudo password: "


class Desk:
    def __init__(self, lab: Lab) -> None:
        self.console = lab.console()
        self.client = lab.connect()
        self.shown = ""  # The last prompt that was approved.

    def start(self, key: str = "y", **request: Any) -> str:
        """Send a request, for web01 unless it names hosts, approve it, and return its id."""
        job = self.client.send(**({} if "hosts" in request else {"host": "web01"}), **request)
        self.shown = self.console.approve(key=key)
        return job

    def run(self, *passwords: str, **request: Any) -> Json:
        """As start, then type each password in turn, and return the reply."""
        job = self.start(**request)
        for password in passwords:
            self.type(password)
        return self.client.reply(job)

    def type(self, line: str, prompt: str = PASSWORD_PROMPT) -> str:
        """Answer the next question, and return its part of the screen."""
        shown = self.console.wait_for(prompt)
        self.console.press(line[:1])
        self.console.wait_for("typing")
        self.console.send(line[1:] + "\r")
        self.console.wait_gone("typing")
        return shown[shown.rindex("goes to"):]

    def recipients(self, password: str) -> str:
        """Type a password, and return the hosts that the prompt named."""
        return re.split(r"\s{2,}|\n", self.type(password).removeprefix("goes to").strip())[0]
