"""Gives the lake's load straight to sedflux, and compares the deflection with the coupled run's."""

import ctypes
import sys

import numpy as np

INITIALIZE, UPDATE, GET_VALUE, SET_VALUE = 1, 2, 21, 24

table = (ctypes.c_void_p * 128)()
ctypes.CDLL(f"{sys.argv[1]}/libbmi_subside.so").register_bmi_subside(table)


def call(place, *arguments):
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * (1 + len(arguments)))(table[place])
    assert function(table, *arguments) == 0


load = np.ascontiguousarray(9810 * np.load("o/depth.npy")[:, :, 0].T)
right = np.zeros_like(load)
call(INITIALIZE, b"crust.txt")
call(SET_VALUE, b"earth_material_load__pressure", load.ctypes.data)
call(UPDATE)
call(GET_VALUE, b"lithosphere__increment_of_elevation", right.ctypes.data)

found = np.load("o/deflection.npy")[:, :, 0].T
np.testing.assert_allclose(found, right, rtol=1e-12, atol=1e-12)
# It is deepest under the lake's middle, and less than if the crust had no strength.
assert np.unravel_index(abs(found).argmax(), found.shape) == (3, 4)
assert 5 < abs(found).max() < 100 * 1000 / 3300 * 1.1
print(abs(found).max())
