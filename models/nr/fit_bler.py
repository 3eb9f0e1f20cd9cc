"""Fits the default block error formula to a table of AWGN curves, and prints its error.

    python fit_bler.py bler-awgn.csv

The printed coefficients are those of bler.c. The formula is

    BLER = Q((snr - snr10) / width + 1.2816),   short = sqrt(100 / bits) - sqrt(100 / 2024)
    snr10 = base[mcs] + shift[mcs] * short,     width = w0 + (w1 + w2 * bits per symbol) * short
"""

import csv
import itertools
import math
import sys

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SNR_DB = np.linspace(-15, 30, 451)
BLOCK_BITS = 24.0 + 100 * np.arange(21)
SHORT = np.sqrt(100 / BLOCK_BITS) - math.sqrt(100 / 2024)
# For each MCS table: modulation order, and the code rates times 1024 that use it.
RATES: dict[int, dict[int, list[float]]] = {
    1: {
        2: [120, 157, 193, 251, 308, 379, 449, 526, 602, 679],
        4: [340, 378, 434, 490, 553, 616, 658],
        6: [438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948],
    },
    2: {
        2: [120, 193, 308, 449, 602],
        4: [378, 434, 490, 553, 616, 658],
        6: [466, 517, 567, 616, 666, 719, 772, 822, 873],
        8: [682.5, 711, 754, 797, 841, 885, 916.5, 948],
    },
}
EFFICIENCY = {
    (table, mcs): value
    for table, orders in RATES.items()
    for mcs, value in enumerate(qm * rate / 1024 for qm in orders for rate in orders[qm])
}
# Curves that the table lacks, and the measured neighbour that stands in.
GAPS = {
    (1, 0): (1, 3),
    (1, 1): (1, 3),
    (1, 2): (1, 3),
    (2, 0): (1, 3),
    (2, 1): (1, 3),
    (2, 27): (2, 26),
}


def surface(rows: list[dict[str, str]]) -> Array:
    """One MCS's measured points as BLER[block size, SNR] on the lookup grid."""
    points = np.array([[float(v) for k, v in row.items() if k[0] == "p" and v] for row in rows])
    measured = np.linspace(
        float(rows[0]["snr_first_db"]), float(rows[0]["snr_last_db"]), points.shape[1]
    )
    smallest = points[points > 0].min()
    logs = np.log10(np.where(points > 0, points, smallest / 100))
    by_snr = np.array([np.interp(SNR_DB, measured, line) for line in logs])
    sizes = [float(row["cb_bits"]) for row in rows]
    bler: Array = 10 ** np.array([np.interp(BLOCK_BITS, sizes, line) for line in by_snr.T]).T
    bler[bler < smallest * (1 - 1e-9)] = 0
    bler[:, measured[0] - 1e-9 > SNR_DB] = 1
    last = int(np.searchsorted(SNR_DB, measured[-1] + 1e-9)) - 1
    before = int(np.searchsorted(SNR_DB, measured[-2] - 1e-9))
    for line in bler:
        ends = np.log10(np.maximum(line[[before, last]], 1e-9))
        slope = min(-1, (ends[1] - ends[0]) / (SNR_DB[last] - SNR_DB[before]))
        line[last:] = line[last] * 10 ** (slope * (SNR_DB[last:] - SNR_DB[last]))
    return bler


def load(path: str) -> dict[tuple[int, int], Array]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        groups = itertools.groupby(
            csv.DictReader(file), lambda row: (int(row["mcs_table"]), int(row["mcs"]))
        )
        curves = {key: surface(list(rows)) for key, rows in groups}
    for gap, source in GAPS.items():
        shift = 10 * math.log10((2 ** EFFICIENCY[gap] - 1) / (2 ** EFFICIENCY[source] - 1))
        curves[gap] = np.array([np.interp(SNR_DB - shift, SNR_DB, c) for c in curves[source]])
    return {key: np.minimum.accumulate(curves[key], axis=1) for key in EFFICIENCY}


def crossing(bler: Array, level: float) -> Array:
    """For each block size, the SNR at which the curve falls through the level."""
    return np.array([np.interp(-level, -line, SNR_DB) for line in bler])


def fit_line(snr10: Array) -> tuple[float, float]:
    """The base and shift with the least worst error, leaving out the 24-bit block."""
    shifts = np.arange(-2, 8, 0.1)
    residuals = snr10[1:] - shifts[:, None] * SHORT[1:]
    best = int(np.argmin(np.ptp(residuals, axis=1)))
    return float(residuals[best].max() + residuals[best].min()) / 2, float(shifts[best])


def main() -> None:
    curves = load(sys.argv[1])
    errors = []
    for table in RATES:
        snr10 = [crossing(bler, 0.1) for key, bler in curves.items() if key[0] == table]
        lines = [fit_line(values) for values in snr10]
        print(f"table {table}:", ", ".join(f"{{{a:.2f}F, {b:.1f}F}}" for a, b in lines))
        errors += [a + b * SHORT - values for (a, b), values in zip(lines, snr10, strict=True)]

    # Q is 0.5 at 0 and 0.01 at 2.326, which gives each curve's width.
    widths = np.array([(crossing(c, 0.01) - crossing(c, 0.5)) / 2.326 for c in curves.values()])
    short = np.tile(SHORT, len(curves))
    efficiency = np.repeat(list(EFFICIENCY.values()), len(SHORT))
    terms = np.column_stack([np.ones_like(short), short, short * efficiency])
    weights = np.linalg.lstsq(terms, widths.ravel(), rcond=None)[0]
    print("w0, w1, w2:", ", ".join(f"{w:.3f}" for w in weights))

    error = np.abs(np.array(errors))
    print(f"10% point, 124 bits and up: worst {error[:, 1:].max():.2f} dB,", end=" ")
    print(f"rms {np.sqrt(np.mean(error[:, 1:] ** 2)):.2f} dB")
    # Only low MCSs make shorter blocks, and those are interpolated towards the 24-bit curve.
    is_low = np.array(list(EFFICIENCY.values())) < 1
    print(f"24 bits, below 1 bit per symbol: worst {error[is_low, 0].max():.2f} dB")


if __name__ == "__main__":
    main()
