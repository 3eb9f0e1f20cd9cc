"""Writes VCDs from each signal's value in each cycle."""


def write_vcd(path, domains, timescale="1ns", delay=0):
    """`domains` maps a clock's path to its period and {path: values}. Rising edge n, at
    (n + 1) * period, samples values[n]. A path may end in ":WIDTH"."""
    changes, declared = [], []
    for clock, (period, signals) in domains.items():
        cycles = max(map(len, signals.values()))
        for name, values in {clock: None, **signals}.items():
            name, _, width = name.partition(":")
            code = f"c{len(declared)}" * (1 + len(declared) % 2)
            declared.append((name.split("."), int(width or 1), code))
            if values is None:
                timed = [(n * period // 2, int(n % 2 == 0 < n)) for n in range(2 * cycles + 2)]
            else:
                padded = [*values, *[0] * (cycles - len(values))]
                timed = [(n * period + delay * (n > 0), v) for n, v in enumerate(padded)]
            changes += [(t, f"b{v:b} {code}" if width else f"{v:d}{code}") for t, v in timed]
    lines = [f"$timescale {timescale} $end"]
    for (*scopes, name), width, code in declared:
        lines += [f"$scope module {scope} $end" for scope in scopes]
        lines += [f"$var wire {width} {code} {name} $end", *["$upscope $end"] * len(scopes)]
    lines.append("$enddefinitions $end")
    now = None
    for time, change in sorted(changes, key=lambda timed: timed[0]):
        lines += [change] if time == now else [f"#{time}", change]
        now = time
    path.write_text("\n".join(lines) + "\n")
    return path


def handshake(rng, cycles):
    """A lawful valid and ready, and each transfer's first cycle and stall."""
    valid, ready, transfers, since = [], [], [], None
    for cycle in range(cycles):
        since = cycle if since is None and rng.random() < 0.5 and cycle < cycles - 1 else since
        valid.append(since is not None)
        ready.append(rng.random() < 0.4 or cycle == cycles - 1)
        if valid[-1] and ready[-1]:
            transfers.append((since, cycle - since))
            since = None
    return valid, ready, transfers
