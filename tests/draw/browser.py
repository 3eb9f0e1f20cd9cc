"""Real Chromium, driven through ChromeDriver's WebDriver protocol on loopback."""

import base64
import json
import os
import re
import shutil
import subprocess
import urllib.request

TAB, ENTER = "\ue004", "\ue007"


class Browser:
    def __init__(self, profile):
        self.driver = subprocess.Popen(
            ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
        )
        for line in self.driver.stdout:
            if started := re.search(r"successfully on port (\d+)", line):
                break
        self.address = f"http://127.0.0.1:{started[1]}/session"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={profile}",
        ] + (["--no-sandbox"] if os.geteuid() == 0 else [])
        wanted = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        try:
            session = self.call("", {"capabilities": {"alwaysMatch": wanted}})
        except OSError:
            self.driver.terminate()
            raise
        self.address += "/" + session["sessionId"]

    def call(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.address + path, data, method=method)
        with self.opener.open(request, timeout=120) as response:
            return json.load(response)["value"]

    def command(self, name, **parameters):
        return self.call("/goog/cdp/execute", {"cmd": name, "params": parameters})

    def open(self, path, scheme="light", width=1100):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.command("Emulation.setEmulatedMedia", features=features)
        self.command(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("/url", {"url": path.as_uri()})

    def value(self, expression):
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")

    def press(self, key):
        actions = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": actions}]})

    def complaints(self):
        """What the console has shown since the last call, such as refused requests."""
        return self.call("/se/log", {"type": "browser"})

    def screenshot(self):
        return base64.b64decode(
            self.command("Page.captureScreenshot", captureBeyondViewport=True)["data"]
        )

    def close(self):
        try:
            self.call("", method="DELETE")
        finally:
            self.driver.terminate()
            self.driver.communicate()
