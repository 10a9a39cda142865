"""One table of how right each default is. A module of this package lists its `CASES`."""

import common  # noqa: F401  It holds BLAS to one thread.
