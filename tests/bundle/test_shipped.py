import pytest

import prognosa
from prognosa.kinds.recipe import load_recipe
from scripts.rebuild_models import RECIPES, rebuild
from tests.support import assert_alike, shared


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_shipped_bundle_is_what_its_recipe_makes(recipe):
    folder = shared(f"data/{load_recipe(recipe).cohort.file.name}").parent
    rebuilt, shipped = rebuild(recipe, folder).model, prognosa.load_model(recipe.stem)
    later_steps = {"card": {"validation"}}
    assert_alike(shipped.model_dump(exclude=later_steps), rebuilt.model_dump(exclude=later_steps))


def test_every_fitted_bundle_has_its_recipe():
    fitted = {name for name, model in prognosa.load_models().items() if model.card.fit}
    assert fitted == {path.stem for path in RECIPES}
