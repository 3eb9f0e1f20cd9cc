// The report's script: links, tips, search and zoom. The page reads without it. Figures are laid out
// in C; this only moves the latency figure's marks along its axis. Names go in as text, never as markup.
"use strict";

/** @typedef {{start: number, height: number, isLate: boolean, place: string, total: string, id: string}} Dot */
/** @typedef {{low: number, high: number}} Times */

const HEIGHT_STEPS = 10000; // as in page_latency.c
const REACH = 14; // how near a pointer must be to a dot, in pixels
const DOT_RADIUS = 2; // as in latency.c, rounded up
const UNITS = ["ns", "µs", "ms", "s"];

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {(HTMLElement | SVGElement)[]} */ ([...within.querySelectorAll(selector)]);
/** @param {string | undefined} text */
const numbers = (text) => (text ?? "").split(" ").map(Number);

/** @type {Dot[]} */
const dots = (byId("dots")?.textContent ?? "").split("\n").filter(Boolean).map((line) => {
    const [start, height, late, place, total, id] = line.split("\t");
    return { start: +start, height: +height / HEIGHT_STEPS, isLate: late === "1", place, total, id };
});

/**
 * With the digits that tell times `step` apart.
 * @param {number} ns @param {number} step
 */
function moment(ns, step) {
    const counted = byId("dots").dataset.counted; // such as ticks, whose length is not known
    if (counted) {
        return `${Math.round(ns)}\u00a0${counted}`;
    }
    const unit = Math.min(3, Math.floor(Math.log10(Math.max(ns, step, 1)) / 3));
    const digits = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1))));
    return `${(ns / 1000 ** unit).toFixed(digits)}\u00a0${UNITS[unit]}`;
}

/** @param {HTMLElement} line @param {string} text @param {string} flags */
function giveCommand(line, text, flags) {
    const code = document.createElement("code");
    code.textContent = `${byId("find").dataset.command} ${flags}`;
    line.replaceChildren(text, " ", code);
}

/** @param {string} id @param {HTMLElement} line @param {Dot} [dot] */
function tellOfMessage(id, line, dot) {
    const word = /^[\w.:-]+$/.test(id) ? id : `'${id.replace(/'/g, "'\\''")}'`;
    const text = dot ? `Message ${id} took ${dot.total}. This page has no more of it; run` : `This page does not hold message ${id}. Run`;
    giveCommand(line, text, `--id ${word} -o message.html`);
}

/** @param {string} id of a journey's element */
function reveal(id) {
    const element = document.getElementById(id);
    if (element instanceof HTMLDetailsElement) {
        element.open = true;
        location.hash = id;
        element.scrollIntoView();
        element.querySelector("summary")?.focus({ preventScroll: true });
    }
}

/** @param {string} typed an id, alone or as the page writes it: "message 21" */
function findMessage(typed) {
    const journeys = all("details[data-id]");
    const isId = journeys.some((element) => element.dataset.id === typed) || dots.some((dot) => dot.id === typed);
    const id = isId ? typed : typed.replace(/^message\s+/i, "");
    const held = journeys.find((element) => element.dataset.id === id);
    byId("found").textContent = "";
    if (held) {
        reveal(held.id);
    } else {
        tellOfMessage(id, byId("found"), dots.find((dot) => dot.id === id));
    }
}

/** @param {PointerEvent} event @param {string | null | undefined} text */
function showTip(event, text) {
    const tip = byId("tip");
    tip.hidden = !text;
    tip.textContent = text ?? "";
    tip.style.left = "0";
    const left = Math.min(event.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 4);
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${scrollY + Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
}

/** One of the latency figure's two layouts. */
class Plot {
    /** @param {SVGSVGElement} svg */
    constructor(svg) {
        const [left, top, right, bottom, low, high] = numbers(svg.dataset.plot);
        this.svg = svg;
        this.box = { left, top, right, bottom };
        this.whole = { low, high };
        this.times = this.whole;
        this.paths = new Map(all("path[data-part]", svg).map((path) => [path, path.getAttribute("d") ?? ""]));
        this.tick = all("[data-part=tick]", svg)[0];
        this.added = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "g"));
    }

    /** @param {number} ns */
    x(ns, times = this.times) {
        return this.box.left + ((ns - times.low) / (times.high - times.low)) * (this.box.right - this.box.left);
    }

    /** @param {number} x */
    timeAt(x, times = this.times) {
        return times.low + ((x - this.box.left) / (this.box.right - this.box.left)) * (times.high - times.low);
    }

    /** @param {Dot} dot */
    y(dot) {
        return this.box.bottom - dot.height * (this.box.bottom - this.box.top);
    }

    /** @param {MouseEvent} event */
    point(event) {
        return new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM()?.inverse());
    }

    shownDots() {
        return dots.filter((dot) => dot.start >= this.times.low && dot.start <= this.times.high);
    }

    /**
     * The nearest. Dots that overlap it look like one, which stands for the worst of them: the first
     * that the page holds, or else the slowest.
     * @param {DOMPoint} at
     */
    dotNear(at) {
        /** @param {Dot} dot */
        const distance = (dot) => Math.hypot(this.x(dot.start) - at.x, this.y(dot) - at.y);
        const near = this.shownDots().filter((dot) => distance(dot) < REACH);
        const least = Math.min(...near.map(distance));
        /** @param {Dot} dot */
        const rank = (dot) => (dot.place ? +dot.place : Number.MAX_SAFE_INTEGER);
        return near
            .filter((dot) => distance(dot) <= least + DOT_RADIUS)
            .sort((a, b) => rank(a) - rank(b) || b.height - a.height)
            .shift();
    }

    /** @param {DOMPoint} at */
    incidentNear(at) {
        const isInStrip = at.y > this.box.bottom + 4 && at.y < this.box.bottom + 19;
        return all("[data-times]").find((item) => {
            const [start, end] = numbers(item.dataset.times);
            return isInStrip && at.x > this.x(start) - 3 && at.x < this.x(end) + 5;
        });
    }

    /**
     * Boxes for these times, as high as those of the path `d`.
     * @param {number[][]} spans @param {string} d
     */
    boxes(spans, d) {
        const [, top, bottom] = d.match(/^M[\d.]+ ([\d.]+)H[\d.]+V([\d.]+)/) ?? [];
        const { low, high } = this.times;
        return spans.filter(([start, end]) => end >= low && start <= high).map(([start, end]) => {
            const left = this.x(Math.max(start, low));
            return `M${left} ${top}H${Math.max(this.x(Math.min(end, high)), left + 2)}V${bottom}H${left}z`;
        }).join("");
    }

    /** @param {string | undefined} part @param {string} d as it is when all is shown */
    moved(part, d) {
        if (part === "incidents") {
            return this.boxes(all("[data-times]").map((item) => numbers(item.dataset.times)), d);
        }
        if (part === "strip") {
            const edges = [...d.matchAll(/M([\d.]+) [\d.]+H([\d.]+)/g)];
            return this.boxes(edges.map((edge) => edge.slice(1).map((x) => this.timeAt(+x, this.whole))), d);
        }
        const shown = part === "whole" ? [] : this.shownDots().filter((dot) => dot.isLate === (part === "late"));
        return shown.map((dot) => `M${this.x(dot.start)} ${this.y(dot)}h0`).join("");
    }

    addTicks() {
        const { low, high } = this.times;
        const least = Math.max(((high - low) * 90) / (this.box.right - this.box.left), 1);
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
        for (let ns = Math.max(Math.ceil(low / step), 0) * step; this.tick && ns <= high; ns += step) {
            const label = /** @type {SVGTextElement} */ (this.added.appendChild(this.tick.cloneNode()));
            label.style.display = "";
            label.textContent = moment(ns, step);
            label.setAttribute("x", `${Math.min(this.x(ns), this.box.right + 12 - 3 * label.textContent.length)}`);
        }
    }

    /** @param {Times | null} times null for all */
    show(times) {
        this.times = times ?? this.whole;
        this.added.replaceChildren();
        for (const [path, d] of this.paths) {
            path.setAttribute("d", times ? this.moved(path.dataset.part, d) : d);
        }
        for (const text of all("text[data-part]", this.svg)) {
            text.style.display = times ? "none" : "";
        }
        if (times) {
            this.addTicks();
        }
    }
}

const plots = all("[data-plot]").map((svg) => new Plot(/** @type {SVGSVGElement} */ (svg)));

/** @param {number} middle @param {number} length */
function zoom(middle, length) {
    const { whole } = plots[0];
    length = Math.max(length, 10, whole.high / 1e12);
    const low = Math.max(Math.min(middle - length / 2, whole.high - length), whole.low);
    const times = length < (whole.high - whole.low) * 0.999 ? { low, high: low + length } : null;
    plots.forEach((plot) => plot.show(times));
    byId("window").textContent = "";
    if (times) {
        const stretch = byId("dots").dataset.stretch;
        const [since, until] = [Math.max(low, 0), times.high].map((ns) => moment(ns, length / 1000));
        const text = `From ${since} to ${until}.${stretch ? ` A dot is the worst message of its ${stretch}.` : ""} For a page of this time alone, run`;
        const flags = `--since ${since} --until ${until} -o window.html`;
        giveCommand(byId("window"), text, flags.replace(/\u00a0µ/g, "u").replace(/\u00a0\w{3,}/g, "ns").replace(/\u00a0/g, ""));
    }
}

/** @param {Plot} plot @param {DOMPoint} at */
function pick(plot, at) {
    const incident = plot.incidentNear(at);
    const dot = plot.dotNear(at);
    byId("picked").textContent = "";
    if (incident) {
        incident.querySelector("a")?.click();
    } else if (dot?.place) {
        reveal(`m${dot.place}`);
    } else if (dot?.id) {
        tellOfMessage(dot.id, byId("picked"), dot);
    }
}

/** @param {Plot} plot */
function listen(plot) {
    /** @type {number | null} */
    let from = null;
    const band = plot.svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
    band.style.cssText = "fill:var(--blue);opacity:.2";
    const stop = () => {
        from = null;
        band.removeAttribute("d");
    };
    plot.svg.addEventListener("pointerdown", (event) => {
        from = event.button ? null : plot.point(event).x;
        plot.svg.setPointerCapture(event.pointerId);
    });
    plot.svg.addEventListener("pointermove", (event) => {
        const at = plot.point(event);
        const dot = plot.dotNear(at);
        const step = (plot.times.high - plot.times.low) / 1e4;
        const about = dot && `message ${dot.id} took ${dot.total}, from ${moment(dot.start, step)}`;
        showTip(event, plot.incidentNear(at)?.textContent ?? about);
        if (from !== null) {
            band.setAttribute("d", `M${from} ${plot.box.top}H${at.x}V${plot.box.bottom}H${from}z`);
        }
    });
    plot.svg.addEventListener("pointerup", (event) => {
        const at = plot.point(event);
        byId("tip").hidden = true;
        if (from !== null && Math.abs(at.x - from) > 5) {
            const [a, b] = [plot.timeAt(from), plot.timeAt(at.x)];
            zoom((a + b) / 2, Math.abs(a - b));
        } else if (from !== null) {
            pick(plot, at);
        }
        stop();
    });
    plot.svg.addEventListener("pointercancel", stop);
}

/** @param {string} id @param {number} scale @param {number} shift in lengths of the window */
function addControl(id, scale, shift) {
    byId(id).addEventListener("click", () => {
        const { low, high } = plots[0].times;
        zoom((low + high) / 2 + shift * (high - low), (high - low) * scale);
    });
}

function keepNumbersWithUnits() {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
        if (!text.parentElement?.closest("svg, code, script, #dots")) {
            text.nodeValue = (text.nodeValue ?? "").replace(/(\d) (?=(?:[pnµm]?s|[KMG]i?B|slots?|cycles?)\b)/g, "$1\u00a0");
        }
    }
}

// A <title> shows late, and never under a finger.
for (const title of all("svg title")) {
    title.parentElement?.setAttribute("data-tip", title.textContent ?? "");
    title.remove();
}
for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
    document.addEventListener(type, (event) => {
        if (event.target instanceof Element && !event.target.closest("[data-plot]")) {
            showTip(event, event.target.getAttribute("data-tip"));
        }
    });
}
for (const link of all("a[href^='#m']")) {
    link.addEventListener("click", (event) => {
        event.preventDefault();
        reveal(link.getAttribute("href")?.slice(1) ?? "");
    });
}
for (const link of all("a.elsewhere")) {
    const id = (link.textContent ?? "").replace("message ", "");
    link.addEventListener("click", () => tellOfMessage(id, byId("found")));
}
byId("find").hidden = false;
byId("find").addEventListener("submit", (event) => {
    event.preventDefault();
    findMessage(/** @type {HTMLInputElement} */ (byId("id")).value.trim());
});
if (plots.length) {
    plots.forEach(listen);
    addControl("zoom-in", 1 / 4, 0);
    addControl("zoom-out", 4, 0);
    addControl("earlier", 1, -0.5);
    addControl("later", 1, 0.5);
    all(".controls")[0].removeAttribute("hidden");
}
keepNumbersWithUnits();
reveal(location.hash.slice(1));
