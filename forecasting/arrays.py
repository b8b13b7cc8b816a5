"""Names for the arrays that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Units = NDArray[np.float64]
"""Values in the user's units. Double precision keeps small changes on top of large levels."""

Scaled = NDArray[np.float32]
"""Values as a network sees them."""

Clock = NDArray[np.datetime64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Tensors = dict[str, NDArray[np.float32]]
