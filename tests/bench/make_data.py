"""make_data.py KIND ROWS COLUMNS PATH: writes a seeded input file."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CELLS_AT_ONCE = 2_000_000
CLUSTERS = 64
SPARSE_FEATURES = 1_000_000
WORDS = 5000
CLASSES = 100
TOPICS = 20
VOCABULARY = 50_000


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


def classes(random, columns):
    """One of many classes, and numbers around its center."""
    centers = 0.4 * random.normal(size=(CLASSES, columns))

    def lines(rows):
        labels = random.integers(CLASSES, size=rows)
        points = centers[labels] + random.normal(size=(rows, columns))
        cells = join_rows(six_digits(points), columns, ",")
        return pc.binary_join_element_wise(text(labels), cells, ",")

    return ["label", *(f"x{column}" for column in range(columns))], lines


def documents(random, columns):
    """LIBSVM rows of unit length. A few of the words are likelier in the row's topic."""
    places = np.arange(columns)
    vocabulary = VOCABULARY - columns

    def lines(rows):
        topics = random.integers(TOPICS, size=(rows, 1))
        common = zipf(random, vocabulary, (rows, columns))
        own = 1 + (common * (2 * topics + 3) + 97 * topics) % vocabulary
        drawn = np.sort(np.where(random.random(common.shape) < 0.1, own, common))
        features = np.maximum.accumulate(drawn - places, axis=1) + places
        values = random.uniform(0.5, 1, features.shape)
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        entries = pc.binary_join_element_wise(text(features), six_digits(values), ":")
        return pc.binary_join_element_wise(text(topics), join_rows(entries, columns, " "), " ")

    return None, lines


def clicks(random, columns):
    """A label, and text columns of 3 to 50,000 Zipf-distributed categories."""
    counts = np.geomspace(3, 50_000, columns).astype(np.int64)
    names = pa.array(f"v{name:08x}" for name in random.integers(1 << 32, size=counts.sum()))
    weights = 0.4 * random.normal(size=len(names))

    def lines(rows):
        codes = zipf(random, counts + 1, (rows, columns)) - 1 + np.cumsum(counts) - counts
        cells = join_rows(names.take(codes.ravel()), columns, ",")
        labels = draw_labels(random, weights[codes].sum(axis=1))
        return pc.binary_join_element_wise(labels, cells, ",")

    return ["label", *(f"c{column}" for column in range(columns))], lines


def main(kind, rows, columns, path):
    rows, columns = int(rows), int(columns)
    makers = {make.__name__: make for make in (dense, sparse, words, classes, documents, clicks)}
    header, lines = makers[kind](np.random.default_rng(1), columns)
    batch = CELLS_AT_ONCE // columns
    with open(path, "w") as file:
        if header:
            print(*header, sep=",", file=file)
        for first in range(0, rows, batch):
            print("\n".join(lines(min(batch, rows - first)).to_pylist()), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
