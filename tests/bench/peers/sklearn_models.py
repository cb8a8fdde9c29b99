"""sklearn_models.py COMMAND ARGUMENT...: scikit-learn's and pandas' side of the linear models."""

import json
import sys
import time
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


def fit(model, path, model_path):
    points, labels = read_csv(path)
    began = time.perf_counter()
    model.fit(points, labels)
    print(json.dumps({"train": time.perf_counter() - began}))
    Path(model_path).write_text(json.dumps([*model.coef_.ravel(), *np.ravel(model.intercept_)]))


def logreg(path, model_path):
    from sklearn.linear_model import LogisticRegression

    # C = 1 is l2 = 1/rows.
    fit(LogisticRegression(C=1, max_iter=1000), path, model_path)


def grid_search(path, strengths, holdout, jobs):
    """One split and no refit, as in our sweep. C is 1 / (l2 * rows)."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, ShuffleSplit

    points, labels = read_csv(path)
    rows = len(labels) * (1 - float(holdout))
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": [1 / (float(l2) * rows) for l2 in strengths.split(",")]},
        scoring="neg_log_loss",
        cv=ShuffleSplit(1, test_size=float(holdout), random_state=1),
        refit=False,
        n_jobs=int(jobs),
    )
    search.fit(points, labels)
    print(json.dumps({"quality": -search.best_score_}))


def linreg(path, model_path):
    from sklearn.linear_model import LinearRegression

    fit(LinearRegression(copy_X=False), path, model_path)


def stats(path, result_path):
    frame = pyarrow_reader()(path).to_pandas()
    began = time.perf_counter()
    figures = frame.agg(["count", "sum", "mean", "std", "min", "max"])
    print(json.dumps({"train": time.perf_counter() - began}))
    figures.to_json(result_path)


def objective(app, path, model_path):
    """The app's own figure, for a list of the weights and then the intercept."""
    points, labels = read_csv(path) if path.endswith(".csv") else scikit_learn_reader()(path)
    model = np.array(json.loads(Path(model_path).read_text()))
    weights, intercept = model[:-1], model[-1]
    scores = points @ weights + intercept
    if app == "linreg":
        print(np.sqrt(np.mean((scores - labels) ** 2)))
    else:
        losses = np.logaddexp(0, np.where(labels > 0, -scores, scores))
        print(losses.mean() + weights @ weights / (2 * len(labels)))


if __name__ == "__main__":
    known = (logreg, grid_search, linreg, stats, objective)
    commands = {command.__name__: command for command in known}
    commands[sys.argv[1]](*sys.argv[2:])
