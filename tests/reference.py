"""Slow, literal implementations that share no code with the package, and data for the tests."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.special import softmax, xlogy

from sipreg import SIPRegressor


def paper_model(regularity=1.5, **parameters):
    return SIPRegressor(regularity=regularity, **{"scaling": "none", "noise": "constant", **parameters})


def wavy(rows, features=1, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, features))
    return X, wave(X) + noise * random.standard_normal(rows)


def wave(X):
    return np.sin(6 * X[:, 0]) + np.cos(3 * X[:, 1:]).sum(axis=1)


def green(A, B, eta):
    r = cdist(A, B)
    return xlogy(r ** (2 * eta), r) if eta == int(eta) else r ** (2 * eta)


def kernel(A, B, eta):
    return (-1) ** (int(eta) + 1) * green(A, B, eta)


def monomials(X, eta):
    powers = [p for p in product(range(int(eta) + 1), repeat=X.shape[1]) if sum(p) <= eta]
    return np.column_stack([np.prod(X**p, axis=1) for p in np.array(powers)])


def kriging(X, y, Z, eta, noise):
    """Mean and covariance at Z from the bordered system, for a unit amplitude and this noise covariance."""
    P = monomials(X, eta)
    system = np.block([[kernel(X, X, eta) + noise, P], [P.T, np.zeros((P.shape[1],) * 2)]])
    right = np.vstack([kernel(X, Z, eta), monomials(Z, eta).T])
    weights = np.linalg.solve(system, right)
    return weights[: len(y)].T @ y, kernel(Z, Z, eta) - right.T @ weights


class BruteForce:
    """The posterior on a fine grid of log λ, with a matrix inverse at every point."""

    def __init__(self, X, y, eta, shape=None, known=False, logs=None):
        self.X, self.y, self.eta = X, y, eta
        self.shape = np.eye(len(y)) if shape is None else shape
        Q = null_space(monomials(X, eta).T)
        K, S, z, n = Q.T @ kernel(X, X, eta) @ Q, Q.T @ self.shape @ Q, Q.T @ y, Q.shape[1]
        self.ratios = np.exp(np.arange(-26, 16, 0.1) if logs is None else logs)
        self.dof = 1e12 if known else n
        densities, amplitudes = [], []
        for ratio in self.ratios:
            inverse = np.linalg.inv(K + ratio * S)
            q, L, signal = z @ inverse @ z, np.linalg.slogdet(K + ratio * S)[1], inverse @ K
            if known:
                prior = np.trace(signal @ signal)
                densities.append(-L / 2 + n / 2 * np.log(ratio) - ratio * q / 2 + np.log(prior) / 2)
            else:
                centred = signal - np.trace(signal) / n * np.eye(n)
                densities.append(-L / 2 - n / 2 * np.log(q) + np.log(abs(np.trace(centred @ centred))) / 2)
            amplitudes.append(1 / ratio if known else q / n)
        weights = softmax(densities)
        keep = weights > 1e-12
        self.weights, self.ratios, self.amplitudes = (
            weights[keep],
            self.ratios[keep],
            np.array(amplitudes)[keep],
        )

    def components(self, Z, noise=0.0):
        parts = [kriging(self.X, self.y, Z, self.eta, ratio * self.shape) for ratio in self.ratios]
        means, covariances = map(np.array, zip(*parts, strict=True))
        covariances += noise * self.ratios[:, None, None] * np.eye(len(Z))
        return means, covariances * self.amplitudes[:, None, None]

    def moments(self, Z, noise=0.0):
        means, scales = self.components(Z, noise)
        mean = self.weights @ means
        within = np.tensordot(self.weights, scales, 1) * self.dof / (self.dof - 2)
        return mean, within + (means - mean).T * self.weights @ (means - mean)

    def mixed(self, method, Z, values, noise=0.0):
        means, scales = self.components(Z, noise)
        return self.weights @ getattr(stats.t, method)(
            values, self.dof, means, np.sqrt(np.einsum("kii->ki", scales))
        )


def assert_same_fit(first, second, tolerance=1e-6):
    """Two (mean, std) pairs agree, to `tolerance` of the std."""
    np.testing.assert_array_less(np.abs(first[0] - second[0]), tolerance * second[1])
    np.testing.assert_allclose(first[1], second[1], rtol=tolerance)
