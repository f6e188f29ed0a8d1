"""Arrays go to Consort from NumPy and xarray, and come back."""

import json
import subprocess
import sys
from pathlib import Path

import gridData
import mrcfile
import numpy as np
import xarray as xr

cube = np.arange(24.0).reshape(2, 3, 4)
arrays = {
    "plain": cube,
    "single": cube.astype("f4"),
    "fortran": np.asfortranarray(cube),
    "fortran_matrix": np.asfortranarray(cube[1]),
    "big_endian": cube.astype(">i2"),
    "flags": cube > 5,
    "empty": np.zeros((0, 3)),
}
for name, array in arrays.items():
    np.save(name, array)

coordinates = {
    "x": ("x", [1.0, 1.5], {"units": "nm"}),
    "y": ("y", [0.0, 1, 2], {"units": "nm"}),
    "z": ("z", [-2.0, 0, 2, 4], {"units": "nm"}),
}
packed = ("n", [1.5, np.nan, 2.5])
source = xr.Dataset({"phi": (("z", "y", "x"), cube.T, {"units": "mV"}), "packed": packed}, coordinates)
encoding = {"packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}}
for version in (2, 3):
    source.to_zarr(f"v{version}.zarr", zarr_format=version, encoding=encoding)

Path("s.rhai").write_text(
    f"for name in {json.dumps(list(arrays))}"
    """ { write(`${name}.npy`, read(`${name}.npy`)); }
    for version in [2, 3] {
        let store = read(`v${version}.zarr`);
        assert((store.phi.origin == [1, 0, -2].nm).all() && (store.phi.spacing == [0.5, 1, 2].nm).all());
        assert(store.phi[1][2][3] == 23.mV && store.packed[2] == 2.5 && !store.packed[1].is_finite());
        write(`v${version}.zarr`, #{ phi: store.phi.to("V"), rows: table(#{ name: ["a", "Å"], n: [1, 2] }) });
    }
    write("all.json", #{ length: 2.nm, grid: read("plain.npy")[0].s, nothing: () });
    """
)
subprocess.run([sys.argv[1], "run", "s.rhai", "--device", "cpu", "--out", "out"], check=True)

for name, array in arrays.items():
    back = np.load(f"out/{name}.npy")
    assert back.dtype.kind == array.dtype.kind and np.array_equal(back, array), name
for version in (2, 3):
    back = xr.open_zarr(f"out/v{version}.zarr")
    assert np.allclose(back.phi, cube / 1000) and back.phi.units == "V" and list(back.z) == [-2, 0, 2, 4]
    assert list(back.rows_name.values) == ["a", "Å"] and list(back.rows_n.values) == [1, 2]
assert json.loads(Path("out/all.json").read_text()) == {
    "length": {"value": 2, "unit": "nm"},
    "grid": {"value": cube[0].tolist(), "unit": "s"},
    "nothing": None,
}

# xarray keeps our grid attribute when the coordinates change under it.
back.isel(z=slice(None, None, -1)).assign_coords(x=back.x.copy(data=back.x.values + 10))[["phi"]].to_zarr(
    "moved.zarr", zarr_format=3
)
Path("s.rhai").write_text('assert((read("moved.zarr").phi.origin == [11, 0, 4].nm).all());')
subprocess.run([sys.argv[1], "run", "s.rhai", "--device", "cpu"], check=True)

# Viewers' own readers open the maps.
Path("s.rhai").write_text(
    """let map = read("plain.npy").V.on_grid([1, -2, 3].angstrom, [0.5, 1, 1.5].angstrom);
    for name in ["m.mrc", "m.dx"] { write(name, map); }"""
)
subprocess.run([sys.argv[1], "run", "s.rhai", "--device", "cpu", "--out", "maps"], check=True)
assert mrcfile.validate("maps/m.mrc")
with mrcfile.open("maps/m.mrc") as mrc:
    assert np.array_equal(mrc.data.T, cube) and mrc.voxel_size.tolist() == (0.5, 1, 1.5)
for name in ("m.mrc", "m.dx"):
    grid = gridData.Grid(f"maps/{name}")
    assert np.array_equal(grid.grid, cube) and np.allclose(grid.origin, [1, -2, 3]), name
