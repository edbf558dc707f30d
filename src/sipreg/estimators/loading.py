"""From a model file back to a fitted estimator."""

from os import PathLike

from sipreg.estimators import storage
from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.matern import MaternRegressor
from sipreg.estimators.sip import SIPRegressor

_ESTIMATORS = {estimator.__name__: estimator for estimator in (SIPRegressor, MaternRegressor)}


def load(path: str | PathLike[str]) -> ProcessRegressor:
    """Read a model that `save` wrote. No code in the file is ever run."""
    saved = storage.read(path)
    try:
        return _ESTIMATORS[saved.estimator](**saved.parameters)._restore(saved)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: its parts do not form a model ({error!r}).") from error
