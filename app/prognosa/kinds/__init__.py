"""The kinds of model. Each has a folder with `model.py` and, if it can be fitted, `fit.py`."""

from importlib import import_module

from prognosa.bundle.model import Model

KINDS = {
    "cox": "cox.model:CoxModel",
    "illness-death": "illness_death.model:IllnessDeathModel",
    "joint-frailty": "joint_frailty.model:JointFrailtyModel",
    "landmark": "landmark.model:LandmarkModel",
    "predict": "predict.model:PredictModel",
    "recalibrated": "recalibrated.model:RecalibratedModel",
    "score": "score.model:ScoreModel",
}


def model_type(kind: object) -> type[Model]:
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"the kind {kind!r} is unknown; the kinds are {', '.join(KINDS)}")
    module, name = KINDS[kind].split(":")
    found: type[Model] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
