"""Made-up crop series, in which each class greens up at its own time of the season."""

import csv
from datetime import date, timedelta

import numpy as np

PEAKS = {"early": 3, "middle": 6, "late": 9}
STEPS, STEP_DAYS = 12, 16


def make_rows(counts=(12, 8, 5), seed=0, first_day=date(2019, 11, 1), shift=0):
    """A row for each sample and date. Samples lie a kilometre apart, in three different years."""
    rng, rows = np.random.default_rng(seed), []
    labels = [label for label, count in zip(PEAKS, counts, strict=True) for _ in range(count)]
    for sample, label in enumerate(labels):
        start = first_day.replace(year=first_day.year + sample % 3)
        for step in range(STEPS):
            green = np.exp(-((step + shift / STEP_DAYS - PEAKS[label]) ** 2) / 4)
            rows.append(
                {
                    "id": sample,
                    "longitude": round(10 + sample / 100, 4),
                    "latitude": 45 + seed,
                    "label": label,
                    "date": start + timedelta(step * STEP_DAYS + shift),
                    "red": round(0.2 - 0.15 * green + rng.normal(0, 0.01), 4),
                    "nir": round(0.2 + 0.4 * green + rng.normal(0, 0.02), 4),
                }
            )
    return rows


def write_rows(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def without(rows, *columns):
    return [{key: row[key] for key in row if key not in columns} for row in rows]
