"""sklearn_kinds.py COMMAND ARGUMENT...: scikit-learn on classes, documents and categories."""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from read_file import pyarrow_reader, scikit_learn_reader
from sklearn_models import read_csv


def one_hot(table):
    """From pyarrow's dictionaries, which is far faster than OneHotEncoder on texts."""
    columns = [column.combine_chunks().dictionary_encode() for column in table.columns]
    starts = np.cumsum([0, *(len(column.dictionary) for column in columns)], dtype=np.int32)
    indices = (np.column_stack([column.indices for column in columns]) + starts[:-1]).ravel()
    offsets = np.arange(0, len(indices) + 1, len(columns), dtype=np.int32)
    return sparse.csr_matrix((np.ones(len(indices)), indices, offsets))


def read(path):
    if path.endswith(".libsvm"):
        points, labels = scikit_learn_reader()(path)
        # KMeans takes no indices of 64 bits.
        return sparse.csr_matrix((points.data, points.indices, points.indptr)), labels
    if not Path(path).name.startswith("clicks"):
        return read_csv(path)
    table = pyarrow_reader()(path)
    return one_hot(table.drop_columns("label")), table["label"].to_numpy()


def fit(model, path):
    points, labels = read(path)
    began = time.perf_counter()
    model.fit(points, labels)
    return {"train": time.perf_counter() - began}


def logreg(path, model_path):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1, max_iter=1000)  # C = 1 is l2 = 1/rows.
    print(json.dumps(fit(model, path)))
    Path(model_path).write_bytes(pickle.dumps(model))


def objective(path, model_path):
    from sklearn.metrics import log_loss

    points, labels = read(path)
    model = pickle.loads(Path(model_path).read_bytes())
    penalty = np.square(model.coef_).sum() / (2 * len(labels))
    print(log_loss(labels, model.predict_proba(points)) + penalty)


def kmeans(path, clusters, rounds):
    from sklearn.cluster import KMeans

    model = KMeans(int(clusters), max_iter=int(rounds), n_init=1, copy_x=False, random_state=1)
    print(json.dumps(fit(model, path) | {"quality": model.inertia_}))


def forest(path, trees):
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(int(trees), max_depth=12, n_jobs=-1, random_state=1)
    print(json.dumps(fit(model, path)))


if __name__ == "__main__":
    commands = {command.__name__: command for command in (logreg, objective, kmeans, forest)}
    commands[sys.argv[1]](*sys.argv[2:])
