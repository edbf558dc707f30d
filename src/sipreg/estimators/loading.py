"""From a model file back to a fitted estimator."""

from os import PathLike

from sipreg.estimators import storage
from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.matern import MaternRegressor
from sipreg.estimators.sip import SIPRegressor
from sipreg.linalg import open_device

_ESTIMATORS = {estimator.__name__: estimator for estimator in (SIPRegressor, MaternRegressor)}


def load(path: str | PathLike[str], device: str = "cpu") -> ProcessRegressor:
    """Read a model that `save` wrote, and solve it on `device`. No code in the file is ever run."""
    open_device(device)
    saved = storage.read(path)
    try:
        return _ESTIMATORS[saved.estimator](**saved.parameters, device=device)._restore(saved)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: its parts do not form a model ({error!r}).") from error
