"""Prior covariances of sites and queries, built on a device or in blocks that stay in the host's cache."""

import numpy as np

from sipreg.arrays import BLOCK_ELEMENTS, Array, blocks
from sipreg.covariances import Covariance
from sipreg.data import Query, Sites
from sipreg.linalg import Device, add_product, building_on, matmul, zeros

CACHED_ELEMENTS = BLOCK_ELEMENTS // 8
_SITES_PER_STRIP = 256


def upper_covariance(covariance: Covariance, sites: Sites, device: Device | None = None) -> Array:
    """(N, N): K, of which only the upper triangle is sure to be filled."""
    elements = device.block_elements if device else CACHED_ELEMENTS
    with building_on(device):
        if len(sites) ** 2 <= elements:
            return covariance.matrix(sites, sites)
        upper = zeros(len(sites), len(sites))
        for rows in blocks(len(sites), max(32, elements // len(sites))):
            upper[rows, rows.start :] = covariance.matrix(sites[rows], sites[rows.start :])
    return upper


def covariance_between(
    covariance: Covariance, sites: Sites, query: Query, device: Device | None = None
) -> Array:
    """(N, M)"""
    elements = device.block_elements if device else BLOCK_ELEMENTS
    with building_on(device):
        if query.weights is None:
            return covariance.matrix(sites, query.sites)
        total = zeros(len(sites), len(query))
        for part in blocks(len(query.sites), elements // max(1, len(sites))):
            weights = query.weights[:, part]
            if weights.any():
                add_product(total, covariance.matrix(sites, query.sites[part]), weights.T)
    return total


def prior_covariance(covariance: Covariance, query: Query, device: Device | None = None) -> Array:
    """(M, M). That of combinations is on the host, as their weights are."""
    if query.weights is None:
        return covariance_between(covariance, query.sites, query, device)
    used = query.weights.any(axis=0)
    query = Query(query.sites[used], query.weights[:, used])
    assert query.weights is not None
    return matmul(query.weights, covariance_between(covariance, query.sites, query, device))


def prior_variances(covariance: Covariance, query: Query, device: Device | None = None) -> Array:
    """(M,). Only sites that share a combination are paired, so disjoint averages cost the sum of their squares."""
    if query.weights is None:
        return covariance.diagonal(query.sites)
    total, sites = np.zeros(len(query)), query.sites
    for part in blocks(len(sites), _SITES_PER_STRIP):
        rows = np.flatnonzero(query.weights[:, part].any(axis=1))
        own, later = query.weights[rows, part], query.weights[rows, part.start :]
        later[:, part.stop - part.start :] *= 2  # For the mirror image below the diagonal.
        if len(rows):
            used = later.any(axis=0)
            partners = Query(sites[part.start :][used], later[:, used])
            pairs = covariance_between(covariance, sites[part], partners, device)
            total[rows] += np.einsum("mi,im->m", own, np.asarray(pairs))
    return total
