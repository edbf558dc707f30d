"""Send a fitted model to a cluster's workers, once."""

import weakref
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from distributed import Client, Variable, get_client

from sipreg.arrays import Array
from sipreg.estimators.partitions.tasks import current_client, shared
from sipreg.inference import Fit, Posterior
from sipreg.solvers.tiled import Tiles

if TYPE_CHECKING:
    from sipreg.estimators.base import ProcessRegressor

_TILES_KEPT_BY_A_WORKER = 2
_PATIENCE = "5 minutes"


def on_workers(model: "ProcessRegressor") -> Any:
    """A stand-in for the model in tasks. Its tiles, if it has any, are dealt out and fetched as needed."""
    states = [single._fitted for single in model.estimators_]
    for fit in (fit for state in states for fit in state.posterior.fits):
        _ = fit.conditional  # Once here, and not in every thread of every worker.
    if (client := current_client()) is None:
        return shared(model)
    sent = model._sent
    if sent is None or sent.client is not client or sent.future.status != "finished":
        model._sent = sent = _Sent(client, model)
    return sent.future


class _Sent:
    """Keeps a model on a client's workers for as long as the model lives, or until it is fitted again."""

    def __init__(self, client: Client, model: "ProcessRegressor") -> None:
        self.client = client
        states = [
            replace(
                single._fitted,
                posterior=Posterior([self._dealt(fit, single) for fit in single._fitted.posterior.fits]),
            )
            for single in model.estimators_
        ]
        travelling = copy(model)
        travelling._adopt([single.target_name_ for single in model.estimators_], states)
        [self.future] = client.scatter([travelling], broadcast=True, hash=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def _dealt(self, fit: Fit, model: "ProcessRegressor") -> Fit:
        if not isinstance(tiles := fit.model.pooled, Tiles):
            return fit
        variables = {tile: Variable(client=self.client) for tile in tiles.tables}
        for tile, variable in variables.items():
            variable.set(self.client.scatter([tiles.tables[tile]], hash=False)[0])
            weakref.finalize(self, _delete, variable)
        tables = _DealtTables({tile: variable.name for tile, variable in variables.items()})
        pooled = replace(tiles, tables=tables, kept=_TILES_KEPT_BY_A_WORKER)
        return Fit(replace(fit.model, pooled=pooled), model._fitted.rows.merged)


class _DealtTables(Mapping[int, Array]):
    def __init__(self, names: dict[int, str]) -> None:
        self._names = names

    def __getitem__(self, tile: int) -> Array:
        return Variable(self._names[tile], get_client()).get(_PATIENCE).result()

    def __iter__(self) -> Iterator[int]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _delete(variable: Variable) -> None:
    if variable.client.status == "running":
        variable.delete()
