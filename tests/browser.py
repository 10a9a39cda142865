"""Headless Chromium on local files, driven over its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path

PROGRAM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
]
_PATIENCE = 120


class Browser:
    def __init__(self, profile, width=1360, height=900):
        # Chromium reads commands from descriptor 3 and answers on 4.
        launch = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", PROGRAM]
        self._process = subprocess.Popen(
            [*launch, *_FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread, self._sent, self._session, self.events = b"", 0, {}, []
        folder = str(Path(profile, "downloads"))
        self._downloads = {
            "behavior": "allowAndName",
            "downloadPath": folder,
            "eventsEnabled": True,
        }
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(width, height)

    def close(self):
        self._session = {}
        self._write("Browser.close", {})
        try:
            self._process.communicate(timeout=20)
        finally:
            self._process.kill()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path):
        self.events = []
        self.send("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    @property
    def errors(self):
        self.value("0")
        return self.seen("Runtime.exceptionThrown", "Log.entryAdded")

    def value(self, script):
        answer = self.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, of="node.textContent"):
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {of})"
        )

    def click(self, selector):
        x, y = self.value(
            f"""{{const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "center"}});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]}}"""
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.click(selector)
        self.value("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def choose(self, selector, text):
        self.value(
            f"""{{const menu = document.querySelector({json.dumps(selector)});
            menu.value = {json.dumps(text)};
            menu.dispatchEvent(new Event("change"))}}"""
        )

    def saved(self, selector):
        """The file that a click downloads."""
        self.send("Browser.setDownloadBehavior", **self._downloads)
        done = len(self._finished())
        self.click(selector)
        while len(self._finished()) == done:
            self._receive()
        return Path(self._downloads["downloadPath"], self._finished()[-1]).read_bytes()

    def _finished(self):
        events = self.seen("Browser.downloadProgress")
        return [event["guid"] for event in events if event["state"] == "completed"]

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def send(self, method, **params):
        self._write(method, params)
        while (message := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def _write(self, method, params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], (
                "Chromium is silent."
            )
            chunk = os.read(self._process.stdout.fileno(), 2**20)
            assert chunk, "Chromium has quit."
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self.events.append(message)
        return message
