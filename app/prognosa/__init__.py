"""Clinical risk calculators: fit and validate survival models, and predict from them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prognosa.batch.scoring import predict as predict
    from prognosa.errors import PrognosaError as PrognosaError
    from prognosa.kinds.fitting import fit as fit
    from prognosa.kinds.storage import load_model as load_model
    from prognosa.kinds.storage import load_models as load_models
    from prognosa.kinds.storage import save_model as save_model
    from prognosa.validation.recalibration import recalibrate as recalibrate
    from prognosa.validation.roc.study import roc as roc
    from prognosa.validation.study import validate as validate

# Imported on first use, so that serving loads no fitting or plotting code.
_HOMES = {
    "PrognosaError": "errors",
    "fit": "kinds.fitting",
    "load_model": "kinds.storage",
    "load_models": "kinds.storage",
    "predict": "batch.scoring",
    "recalibrate": "validation.recalibration",
    "roc": "validation.roc.study",
    "save_model": "kinds.storage",
    "validate": "validation.study",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'prognosa' has no attribute {name!r}")
    return getattr(import_module(f"prognosa.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
