"""The deflection under the lake, against Hertz's for a load on a plate that floats on the mantle."""

import numpy as np
from scipy.special import kei

depth, found = (np.load(f"o/{name}.npy")[:, :, 0] for name in ["depth", "deflection"])
x, y = 1e4 * np.indices(depth.shape)
rigidity = 7e10 * 5000**3 / 12 / (1 - 0.25**2)
length = (rigidity / (3300 * 9.81)) ** 0.25
loads = zip((9810 * 1e8 * depth).flat, x.flat, y.flat, strict=True)
right = sum(-force * length**2 / (2 * np.pi * rigidity) * kei(np.hypot(x - a, y - b) / length) for force, a, b in loads)
assert 20 < right.max() < 30
np.testing.assert_allclose(found, right, atol=1e-5)
