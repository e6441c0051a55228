"""The two models that an audit fits when it is given none, with their own uncertainty."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.pipeline import Pipeline

from fairtwin.auditing.description import Description
from fairtwin.classifiers import fit_baselines

#: How many sets of coefficients stand for those that other training rows might have given.
N_FITS = 100


@dataclass(frozen=True, eq=False)
class Baseline:
    """A fitted baseline, as a function of the audit's rows.

    Attributes
    ----------
    pipeline : Pipeline
        The encoder and the regression.
    names : dict
        The columns that it reads, each with the name by which it knows it.
    coefficients : ndarray of shape (n_fits, n_terms)
        The slopes and then the intercept. With several sets, the rows take them in turn.
    """

    pipeline: Pipeline
    names: dict[Hashable, str]
    coefficients: np.ndarray

    def __call__(self, frame: pd.DataFrame) -> pd.Series:
        """Score each row."""
        turns = self.coefficients[np.arange(len(frame)) % len(self.coefficients)]
        return pd.Series(
            self._link(np.vecdot(self.design(frame), turns)), frame.index, name="score"
        )

    def by_fit(self, frame: pd.DataFrame) -> np.ndarray:
        """Score each row under each set of coefficients, with one row for each set."""
        return self._link(self.coefficients @ self.design(frame).T)

    def one_fit(self, number: int) -> Self:
        """Keep one of the sets of coefficients."""
        return replace(self, coefficients=self.coefficients[[number]])

    def design(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode the rows, with a constant last."""
        encoded = self.pipeline[0].transform(frame[list(self.names)].rename(columns=self.names))
        return np.column_stack([encoded, np.ones(len(frame))])

    def plausible(self, rows: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int) -> Self:
        """Draw coefficients from their sampling distribution, by the sandwich formula."""
        design, fitted, weights = self.design(rows), self(rows).to_numpy(), weights / weights.mean()
        slope = fitted * (1 - fitted) if self._is_logistic else np.ones(len(y))
        noise = slope if self._is_logistic else (y - fitted) ** 2
        penalty = np.diag([*np.ones(design.shape[1] - 1), 1e-9])
        bread = np.linalg.inv(design.T * (weights * slope) @ design + penalty)
        meat = design.T * (weights**2 * noise) @ design
        root = np.linalg.cholesky(
            meat + (1e-9 * meat.diagonal().mean() + 1e-300) * np.eye(len(meat))
        )
        shocks = np.random.default_rng(seed).normal(size=(N_FITS // 2, len(meat))) @ root.T @ bread
        return replace(self, coefficients=self.coefficients + np.vstack([shocks, -shocks]))

    @property
    def _is_logistic(self) -> bool:
        return hasattr(self.pipeline[-1], "classes_")

    def _link(self, index: np.ndarray) -> np.ndarray:
        return expit(index) if self._is_logistic else index


def fit_both(study: Description, y: pd.Series, rows: pd.DataFrame) -> dict[str, Baseline]:
    """Fit the aware and the unaware baseline to some rows, whose groups may have been redealt."""
    nominal = [name for name in study.features if study.kinds.get(name) == "nominal"]
    X = rows[[*study.sensitive, *study.features]]
    X = X.astype(dict.fromkeys([*study.sensitive, *nominal], "category"))
    # scikit-learn would take a name that is a number for a position.
    names = {name: str(name) for name in X}
    fitted = fit_baselines(
        X.rename(columns=names),
        y.loc[rows.index],
        sensitive=[names[name] for name in study.sensitive],
        sample_weight=study.weights_of(rows),
    )
    return {
        name: Baseline(each, names, np.r_[np.ravel(each[-1].coef_), each[-1].intercept_][None])
        for name, each in fitted.items()
    }
