"""Refit the shipped bundles from their recipes: rebuild_models.py DATA_FOLDER [ID...]"""

import sys
from pathlib import Path

import prognosa
from prognosa.kinds.recipe import load_recipe

MODELS = Path(__file__).parent.parent / "models"
RECIPES = sorted((MODELS / "recipes").glob("*.toml"))


def rebuild(recipe_path, data_folder):
    recipe = load_recipe(recipe_path)
    return prognosa.fit(recipe, Path(data_folder) / Path(recipe.cohort.file).name)


def main(data_folder, *ids):
    for path in RECIPES:
        if path.stem in ids or not ids:
            result = rebuild(path, data_folder)
            result.save(MODELS / f"{result.model.id}.json")
            print(f"{result.model.id}: {result.model.hash}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except prognosa.PrognosaError as error:
        sys.exit(f"Error: {error}")
