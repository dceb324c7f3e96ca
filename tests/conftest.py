import gc
import os

# One thread a process: the suite is spread over the cores by process, on small matrices.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.pop("GSML_DATA_DIR", None)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from hypothesis.internal.conjecture import providers  # noqa: E402

pytest.register_assert_rewrite("problems")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whatever source is imported so far, and has no setting to
# stop it. Its examples would change with each edit, and with the order in which the tests ran.
providers.is_local_module_file = lambda path: False


def pytest_collection_finish():
    gc.freeze()  # spares each later collection a walk over every imported module
