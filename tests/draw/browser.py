"""Real browsers on loopback: Chromium through ChromeDriver, and Firefox through its Marionette."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

TAB, ENTER = "\ue004", "\ue007"

# Labels of one figure that overlap, or stick out of it, as the browser has set them.
CLASHES = """[...document.querySelectorAll('svg')]
.filter(svg => svg.checkVisibility()).flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const boxes = [...svg.querySelectorAll('text')]
        .map(e => [e.textContent, e.getBoundingClientRect()]).filter(([, a]) => a.width);
    return boxes.filter(([, a], i) => a.left < frame.left || a.right > frame.right + 1
        || a.bottom > frame.bottom || boxes.some(([, b], j) => j < i && a.left < b.right - 1
        && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3)).map(([t]) => t);
})"""


class Browser:
    """What both can do, given `run` and `act`."""

    def value(self, expression):
        return self.run({"script": f"return {expression}", "args": []})

    def texts(self, selector):
        """With plain spaces for those that keep a number with its unit."""
        found = self.value(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")
        return [text.replace("\u00a0", " ") for text in found]

    def settle(self):
        """A jump to an anchor, and its scrolling, come a frame after the key or click."""
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.act({"actions": [{"type": "key", "id": "keys", "actions": actions}]})
        self.settle()

    def point(self, *places, press=False):
        """Moves the mouse through places in the window, with its button down if `press`."""
        moves = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in places]
        if press:
            moves.insert(1, {"type": "pointerDown", "button": 0})
            moves.append({"type": "pointerUp", "button": 0})
        self.act({"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]})
        self.settle()

    def box(self, selector):
        """Scrolls to the first that is shown, and gives its first line's place in the window."""
        return self.value(
            f"(e => (e.scrollIntoView({{block: 'center'}}), e.getClientRects()[0].toJSON()))"
            f"([...document.querySelectorAll('{selector}')].find(e => e.getClientRects().length"
            " && e.getClientRects()[0].height))"
        )

    def click(self, selector):
        box = self.box(selector)
        self.point((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), press=True)


class Firefox(Browser):
    def __init__(self, profile):
        preferences = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
        (profile / "user.js").write_text(
            "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in preferences.items())
        )
        self.frame = profile / "frame.html"
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
            env={**os.environ, "HOME": str(profile), "MOZ_HEADLESS_WIDTH": "1400"}
            | {"MOZ_HEADLESS_HEIGHT": "1100"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            port = profile / "MarionetteActivePort"
            deadline = time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert self.process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                self.stream = connection.makefile("rwb")
            self.receive()
            self.call("NewSession", {})
            self.call("SetWindowRect", {"width": 1400, "height": 1100})
        except BaseException:
            self.process.kill()
            raise

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, name, parameters):
        packet = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(packet), packet))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def run(self, script):
        return self.call("ExecuteScript", script)["value"]

    def act(self, actions):
        self.call("PerformActions", actions)

    def open(self, path, width=1100):
        """In a frame, since no window of Firefox is as narrow as a phone."""
        self.frame.write_text(
            f'<body style="margin:0"><iframe src="{path.as_uri()}" width="{width}" height="900" '
            'style="border:0"></iframe>'
        )
        self.call("Navigate", {"url": f"{self.frame.as_uri()}?{time.monotonic()}"})
        self.call("SwitchToFrame", {"id": 0})

    def close(self):
        self.stream.close()
        self.process.terminate()
        self.process.wait()


class Chromium(Browser):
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

    def run(self, script):
        return self.call("/execute/sync", script)

    def act(self, actions):
        self.call("/actions", actions)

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
