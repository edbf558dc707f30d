from hypothesis import settings
from threadpoolctl import threadpool_limits

import sipreg.linalg  # noqa: F401  (loads the BLAS to be limited)

threadpool_limits(1, "blas")  # Small problems gain nothing from threads, and lose much on a busy machine.

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
