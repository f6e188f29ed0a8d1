"""Recordings, opened by xarray and VTK. They are made by framework/output/tests/records/cases.rs."""

import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import xarray as xr
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

READERS = {".vti": vtkXMLImageDataReader, ".vtp": vtkXMLPolyDataReader, ".vtu": vtkXMLUnstructuredGridReader}
equal = np.testing.assert_array_equal
warnings.simplefilter("error")


def right(n, *shape):
    return n + np.arange(np.prod(shape, dtype=int)).reshape(shape) / 4


def check_whole(store):
    """Every variable has the right values for as many frames as there are times."""
    frames = np.arange(store.sizes["time"])
    equal(store.time, frames / 2)
    for name in ("total", "probes", "heat", "flow", "depth", "beads", "level"):
        equal(store[name], [right(n, *store[name].shape[1:]) for n in frames])
    equal(store.counts, [np.floor(right(n, 2, 3)) for n in frames])
    equal(store.wet, [[n % 2 == 1, n % 2 == 0] for n in frames])
    equal(store.beads_point_y, np.repeat(frames, 4).reshape(-1, 4))
    equal(store.eggs_point_count, frames % 4)
    equal(store.eggs, np.concatenate([right(n, n % 4) for n in frames]))
    equal(store.eggs_point_id, np.concatenate([n + np.arange(n % 4) for n in frames]))


def series(path, n):
    entries = ElementTree.parse(path).findall("Collection/DataSet")
    equal([float(entry.get("timestep")) for entry in entries], np.arange(len(entries)) / 2)
    file = Path(path).parent / entries[n].get("file")
    reader = READERS[file.suffix]()
    reader.SetFileName(str(file))
    reader.Update()
    assert reader.GetErrorCode() == 0
    return reader.GetOutput()


def check_zarr():
    assert not xr.open_zarr("empty/results.zarr").sizes.get("time")
    xr.open_zarr("empty/results.zarr", group="warm/branch_2")
    check_whole(xr.open_zarr("first/results.zarr"))
    store = xr.open_zarr("run/results.zarr")
    check_whole(store)
    assert store.sizes["time"] == 90 and store.time.dtype == np.float64 and store.time.units == "s"
    assert store.heat.dims == ("time", "x", "y", "z") and store.heat.attrs["long_name"] == "The heat"
    assert store.heat.units == "K" and store.x.units == "m" and store.heat.dtype == np.float32
    equal(store.y, [2, 2.25, 2.5])
    equal(store["last"] - store.heat[-1], np.zeros((18, 3, 17)))
    assert store.probes.sel(probes_label="weir, left", probes_component="y", time=1) == 3
    assert store.counts.dims == ("time", "species", "counts_1") and store.counts.dtype == np.uint16
    equal(store.beads.sel(beads_point=12).beads_point_x, np.full(90, 12))
    equal(store.level.cell_x, [0.5, 1.5])
    equal(store.cell_nodes, [[0, 1, 2, 3], [1, 4, 2, -1]])
    assert store.wet.dims == store.level.dims

    # As docs/results.md has it.
    times = np.repeat(store.time.values, store.eggs_point_count.values)
    eggs = store.eggs.assign_coords(t=("eggs_point", times)).load()
    equal(eggs[eggs.t == 1.5].eggs_point_id, [3, 4, 5])
    equal(eggs[eggs.eggs_point_id == 3].t, [1, 1.5])

    branch = xr.open_zarr("run/results.zarr", group="warm/branch_2")
    assert branch.time[3] == np.datetime64("2026-01-01T00:00:01.5")
    assert branch.identical(xr.open_zarr("run/results.zarr/warm/branch_2"))
    equal(xr.open_datatree("run/results.zarr/warm", engine="zarr", decode_times=False)["branch_2"].total, range(90))
    equal(xr.open_zarr("run/results.zarr", group="warm").heat[5], right(5, 2, 2, 2))
    equal(xr.open_zarr("run/results.zarr", group="large").heat[0], right(0, 211, 100, 100))

    table = pd.read_csv("run/warm/branch_2/total.csv")
    equal(pd.to_datetime(table["date"], format="ISO8601").dt.tz_localize(None), branch.time)
    equal(pd.read_csv("run/probes.csv")["weir, left_y [K]"], store.probes[:, 1, 1])
    equal(pd.read_csv("run/beads.csv")["beads_z [K]"], store.beads[:, :, 2].values.ravel())


def check_vtk():
    heat = series("run/vtk/heat.pvd", 89)
    assert heat.GetDimensions() == (18, 3, 17) and heat.GetPoint(18 * 3 + 18 + 1) == (1.5, 2.25, 5)
    equal(vtk_to_numpy(heat.GetPointData().GetScalars()), right(89, 18, 3, 17).T.ravel())

    flow = series("run/vtk/flow.pvd", 2)
    np.testing.assert_allclose(flow.GetPoint(11), [2.25, 6.5, 4])
    vectors = flow.GetPointData().GetVectors()
    assert vectors.GetComponentName(1) == "y"
    equal(vtk_to_numpy(vectors), right(2, 2, 3, 2, 3).transpose(2, 1, 0, 3).reshape(-1, 3))

    depth = series("run/vtk/depth.pvd", 1)
    assert depth.GetNumberOfCells() == 6 and depth.GetBounds() == (0.75, 2.25, 1.875, 2.375, 3, 3)
    equal(vtk_to_numpy(depth.GetCellData().GetArray("depth")), right(1, 3, 2).T.ravel())

    eggs = series("run/vtk/eggs.pvd", 7)
    assert eggs.GetNumberOfVerts() == 3 and eggs.GetPoint(2) == (9, 7, -1)
    equal(vtk_to_numpy(eggs.GetPointData().GetArray("id")), [7, 8, 9])
    equal(vtk_to_numpy(eggs.GetPointData().GetArray("eggs")), right(7, 3))
    assert series("run/vtk/eggs.pvd", 4).GetNumberOfPoints() == 0

    level = series("run/vtk/level.pvd", 3)
    assert [level.GetCellType(n) for n in range(2)] == [9, 5] and level.GetCell(1).GetPointId(1) == 4
    equal(vtk_to_numpy(level.GetCellData().GetArray("level")), right(3, 2))
    assert series("run/warm/vtk/heat.pvd", 0).GetNumberOfPoints() == 8


if sys.argv[1] == "layouts":
    check_zarr()
    check_vtk()
else:
    for _ in range(int(sys.argv[2])):
        check_whole(xr.open_zarr("run/results.zarr"))
        assert series("run/vtk/heat.pvd", -1).GetNumberOfPoints() == 918
