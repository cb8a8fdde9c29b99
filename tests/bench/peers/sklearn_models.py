"""sklearn_models.py COMMAND ARGUMENT...: scikit-learn's side of the model benchmarks."""

import json
import sys
from pathlib import Path

import numpy as np

from read_file import pyarrow_reader, scikit_learn_reader


def read_csv(path):
    """Goes batch by batch, which transposes within the cache."""
    table = pyarrow_reader()(path)
    points = np.empty((table.num_rows, table.num_columns - 1))
    row = 0
    for batch in table.drop_columns("label").to_batches():
        points[row : row + len(batch)] = batch.to_tensor().to_numpy()
        row += len(batch)
    return points, table["label"].to_numpy()


def logistic(path, model_path):
    from sklearn.linear_model import LogisticRegression

    # C = 1 is l2 = 1/rows.
    model = LogisticRegression(C=1, max_iter=1000).fit(*read_csv(path))
    Path(model_path).write_text(json.dumps([*model.coef_[0], *model.intercept_]))


def kmeans(path, clusters, rounds, seeding):
    from sklearn.cluster import KMeans

    options = {"n_init": 1, "tol": 0, "copy_x": False, "random_state": 1}
    model = KMeans(int(clusters), init=seeding, max_iter=int(rounds), **options)
    print(model.fit(read_csv(path)[0]).inertia_)


def objective(path, model_path):
    """What logreg minimises, for a list of the weights and then the intercept."""
    points, labels = read_csv(path) if path.endswith(".csv") else scikit_learn_reader()(path)
    model = np.array(json.loads(Path(model_path).read_text()))
    weights, intercept = model[:-1], model[-1]
    margins = np.where(labels > 0, 1, -1) * (points @ weights + intercept)
    print(np.logaddexp(0, -margins).mean() + weights @ weights / (2 * len(labels)))


if __name__ == "__main__":
    {"logistic": logistic, "kmeans": kmeans, "objective": objective}[sys.argv[1]](*sys.argv[2:])
