import numpy as np
import pytest

from tests.illness_death.support import fit_table
from tests.illness_death.truth import simulate


@pytest.fixture(scope="session")
def model():
    return fit_table(simulate(3000, np.random.default_rng(1)), fading=["marker"])
