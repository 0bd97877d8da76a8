import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

import fastgsa

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _leave_no_state_behind():
    yield
    plt.close("all")
    fastgsa.set_num_threads(None)
