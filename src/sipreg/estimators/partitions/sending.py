"""Send a fitted model to a cluster's workers, once."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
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
    """A stand-in for the model in tasks. Its tiles, if it has any, stay here until a worker asks for one."""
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
                posterior=Posterior([self._served(fit, single) for fit in single._fitted.posterior.fits]),
            )
            for single in model.estimators_
        ]
        travelling = copy(model)
        travelling._adopt([single.target_name_ for single in model.estimators_], states)
        [self.future] = client.scatter([travelling], broadcast=True, hash=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def _served(self, fit: Fit, model: "ProcessRegressor") -> Fit:
        if not isinstance(tiles := fit.model.pooled, Tiles):
            return fit
        tables = _ServedTables(self.client, tiles.tables)
        pooled = replace(tiles, tables=tables, kept=_TILES_KEPT_BY_A_WORKER)
        return Fit(replace(fit.model, pooled=pooled), model._fitted.rows.merged)


class _ServedTables(Mapping[int, Array]):
    """On a worker, it gets each table from the client. So no worker's death can lose one.

    Lazy results may outlive their model, so the client keeps the tables, on its disk, until it closes.
    """

    def __init__(self, client: Client, tables: Mapping[int, Array]) -> None:
        self._topic, self._tiles = f"sipreg-tiles-{uuid4()}", list(tables)

        async def answer(event: tuple[float, tuple[int, str]]) -> None:
            tile, reply = event[1]
            table = tables[tile]
            await Variable(reply, client).set((table.tobytes(), table.shape[1]))

        client.subscribe_topic(self._topic, answer)

    def __getitem__(self, tile: int) -> Array:
        client = get_client()
        reply = Variable(client=client)
        client.log_event(self._topic, (tile, reply.name))
        try:
            numbers, columns = reply.get(_PATIENCE)
        finally:
            reply.delete()
        return np.frombuffer(numbers).reshape(-1, columns).copy()

    def __iter__(self) -> Iterator[int]:
        return iter(self._tiles)

    def __len__(self) -> int:
        return len(self._tiles)
