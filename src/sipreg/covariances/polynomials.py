"""Monomials of several features, and their derivatives."""

from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.special import perm

from sipreg.arrays import Array, Indices
from sipreg.data import Sites


def monomial_count(features: int, degree: int) -> int:
    return comb(features + degree, features) if degree >= 0 else 0


@cache
def exponents(features: int, degree: int) -> Indices:
    """(terms, D): the exponents of each monomial up to `degree`, lowest degree first."""
    rows = [
        np.bincount(np.array(factors, np.intp), minlength=features)
        for total in range(degree + 1)
        for factors in combinations_with_replacement(range(features), total)
    ]
    return np.array(rows, np.intp).reshape(-1, features)


def monomials(sites: Sites, degree: int) -> Array:
    """(N, terms): each monomial, differentiated as each site asks."""
    powers = exponents(sites.points.shape[1], degree)
    terms = np.empty((len(sites), len(powers)))
    terms.fill(1.0)
    if degree == 1:
        terms[:, 1:] = sites.points
    if degree <= 1:
        if sites.orders is not None:
            totals = sites.orders.sum(axis=1, keepdims=True)
            terms = np.where(totals == 0, terms, (totals == 1) & (sites.orders @ powers.T == 1))
        return terms
    for feature, column in enumerate(sites.points.T):
        table = np.vander(column, degree + 1, increasing=True)
        if sites.orders is not None:
            order, power = sites.orders[:, [feature]], np.arange(degree + 1)
            table = perm(power, order) * np.take_along_axis(table, np.maximum(power - order, 0), axis=1)
        terms *= table[:, powers[:, feature]]
    return terms
