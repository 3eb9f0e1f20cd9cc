"""Reads an SVG figure back as a person would: by its axes' labels. Also makes input tables."""

import csv
import math
import random
import re
import xml.etree.ElementTree as ET

SVG = "{http://www.w3.org/2000/svg}"
BLUE, RED, GREY, AMBER, GREEN, GRID = (
    "#0b5fa5",
    "#c8410b",
    "#a9b1ba",
    "#e69f00",
    "#00805d",
    "#dfe3e8",
)
MUTED, TEXT = "#57606a", "#1b1f24"
UNITS = {
    "ps": 1e-3,
    "ns": 1,
    "µs": 1e3,
    "ms": 1e6,
    "s": 1e9,
    "min": 60e9,
    "h": 3600e9,
    "%": 0.01,
    "": 1,
}


def quantity(text):
    found = re.fullmatch(r"(-?[\d.]+) ?(ps|ns|µs|ms|s|min|h|%|)", text)
    return found and float(found[1]) * UNITS[found[2]]


def scale(ticks, log):
    """From pixels to values, given (pixel, value) pairs, which must all lie on one line."""
    ticks = [(pixel, math.log(value) if log else value) for pixel, value in ticks]
    (first, low), (last, high) = ticks[0], ticks[-1]
    slope = (high - low) / (last - first)
    assert all(abs(first + (value - low) / slope - pixel) < 0.05 for pixel, value in ticks)
    return lambda pixel: (math.exp if log else float)(low + (pixel - first) * slope)


class Picture:
    def __init__(self, text):
        self.root = ET.fromstring(text)
        self.labels = list(self.root.iter(SVG + "text"))
        self.texts = [label.text or "" for label in self.labels]

    @staticmethod
    def middle(label):
        return float(label.get("y")) - 0.35 * float(label.get("font-size", 12))

    def row(self, text):
        """The height at which this text stands."""
        return self.middle(self.labels[self.texts.index(text)])

    def ticks(self, anchor):
        return [
            (float(label.get("x")), self.middle(label), quantity(label.text))
            for label in self.labels
            if label.get("text-anchor") == anchor
            and (label.get("fill"), label.get("font-size")) == (MUTED, "11")
            and quantity(label.text) is not None
        ]

    def x_axis(self, log=False):
        """The lowest one."""
        ticks = self.ticks("middle")
        lowest = max(y for _, y, _ in ticks)
        inside = float(self.root.get("width")) - 25  # a label at the edge is moved inward
        return scale([(x, value) for x, y, value in ticks if y == lowest and x < inside], log)

    def y_axis(self, log=False, below=0):
        return scale([(y, value) for _, y, value in self.ticks("end") if y > below], log)

    def shapes(self, **attributes):
        """The corners of every piece of the paths that have these attributes."""
        pieces = []
        for path in self.root.iter(SVG + "path"):
            if all(path.get(key.replace("_", "-")) == value for key, value in attributes.items()):
                x = y = 0
                for letter, numbers in re.findall(r"([MLHV])([-\d. ]+)", path.get("d")):
                    values = [float(number) for number in numbers.split()]
                    x = x if letter == "V" else values[0]
                    y = y if letter == "H" else values[-1]
                    if letter == "M":
                        pieces.append([])
                    pieces[-1].append((x, y))
        return pieces

    def boxes(self, y, **attributes):
        """(left, right) of the shapes that cover the height `y`, from the left."""
        return sorted(
            (min(x for x, _ in shape), max(x for x, _ in shape))
            for shape in self.shapes(**attributes)
            if min(at for _, at in shape) < y < max(at for _, at in shape)
        )

    def dots(self, colour, above):
        shapes = self.shapes(stroke=colour, stroke_linecap="round")
        return [shape[0] for shape in shapes if shape[0][1] < above]


def write_table(path, stages, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["id", *stages], *rows])
    return path


def pipeline(count, stalled):
    """Rows of id and three times in ns, a millisecond apart. One waits 900 µs in its second hop."""
    generator = random.Random(count)
    rows = []
    for number in range(count):
        sent = 1_700_000_000_000_000_000 + number * 1_000_000
        taken = sent + (100_000 if number == stalled else generator.randrange(20_000, 30_000))
        done = taken + (900_000 if number == stalled else generator.randrange(40_000, 50_000))
        rows.append([number, sent, taken, done])
    return rows


STAGES = ["sent", "taken", "done"]
