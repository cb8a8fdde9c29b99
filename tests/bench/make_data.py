"""make_data.py KIND ROWS COLUMNS PATH: writes a seeded input file."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CELLS_AT_ONCE = 2_000_000
CLUSTERS = 64
SPARSE_FEATURES = 1_000_000
WORDS = 5000


def text(values):
    return pa.array(values.ravel()).cast(pa.string())


def six_digits(values):
    scale = 10.0 ** (5 - np.floor(np.log10(np.abs(values))))
    return text(np.round(values * scale) / scale)


def join_rows(cells, columns, separator):
    starts = np.arange(0, len(cells) + 1, columns, dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(starts, cells), separator)


def draw_labels(random, scores):
    return text((random.logistic(size=len(scores)) < scores).astype(np.int8))


def zipf(random, count, shape):
    return (count ** random.random(shape)).astype(np.int64)


def dense(random, columns):
    """A label, and numbers from overlapping clusters."""
    centers = random.normal(size=(CLUSTERS, columns))
    weights = random.normal(size=columns) / np.sqrt(columns)

    def lines(rows):
        points = centers[random.integers(CLUSTERS, size=rows)]
        points += random.normal(size=points.shape)
        cells = join_rows(six_digits(points), columns, ",")
        return pc.binary_join_element_wise(draw_labels(random, points @ weights), cells, ",")

    return ["label", *(f"x{column}" for column in range(columns))], lines


def sparse(random, columns):
    """LIBSVM rows of unit length, with `columns` Zipf-distributed features each."""
    weights = 3 * random.normal(size=SPARSE_FEATURES + 1)
    places = np.arange(columns)

    def lines(rows):
        drawn = np.sort(zipf(random, SPARSE_FEATURES - columns, (rows, columns)))
        # A feature that was drawn twice gives way to the next free one.
        features = np.maximum.accumulate(drawn - places, axis=1) + places
        values = random.uniform(0.1, 1, features.shape)
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        entries = pc.binary_join_element_wise(text(features), six_digits(values), ":")
        labels = draw_labels(random, (values * weights[features]).sum(axis=1))
        return pc.binary_join_element_wise(labels, join_rows(entries, columns, " "), " ")

    return None, lines


def words(random, columns):
    """Text columns only. One value in five is quoted and holds a comma."""
    letters = list("abcdefghijklmnopqrstuvwxyz")
    plain = ["".join(random.choice(letters, random.integers(5, 20))) for _ in range(WORDS)]
    values = pa.array(f'"{w}, {w[:3]}"' if i % 5 == 0 else w for i, w in enumerate(plain))

    def lines(rows):
        return join_rows(values.take(zipf(random, WORDS, rows * columns)), columns, ",")

    return [f"text_{column}" for column in range(columns)], lines


def main(kind, rows, columns, path):
    rows, columns = int(rows), int(columns)
    make = {"dense": dense, "sparse": sparse, "words": words}[kind]
    header, lines = make(np.random.default_rng(1), columns)
    batch = CELLS_AT_ONCE // columns
    with open(path, "w") as file:
        if header:
            print(*header, sep=",", file=file)
        for first in range(0, rows, batch):
            print("\n".join(lines(min(batch, rows - first)).to_pylist()), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
