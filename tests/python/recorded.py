"""xarray and VTK's readers open what a run records, and find the values of a closed form."""

import subprocess
import sys

import numpy as np
import xarray as xr
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

SCRIPT = """
let sim = simulation(#{ start: "2026-03-01" });
let both = #{ every: 1.h, format: ["zarr", "vtk"] };
let block = sim.add("heat", #{ counts: [4, 3, 2], spacing: 2.m, diffusivity: 0.with_unit("m^2/s"), step: 1.h, cooling: 0.5 / 1.h });
block.ambient = 0.K;
block.temperature = |cell| dot(cell.position, [1, 10, 100].with_unit("K/m"));
let swarm = sim.points([#{ x: 0.m, y: 1.m, born: 0.h }]);
sim.every(1.h, |now| swarm.add([#{ x: now * 1.with_unit("m/h"), y: 1.m, born: now }]));
let mesh = sim.mesh([[0, 0].m, [2, 0].m, [2, 1].m, [0, 1].m, [3, 0].m], [[0, 1, 2, 3], [1, 4, 2]]);
sim.record(block.temperature, both);
sim.record(swarm.born, both);
sim.record("area", mesh.map(|cell| cell.area), both);
sim.probe(block.temperature, [#{ name: "gauge", x: 2.m, y: 2.m, z: 2.m }], #{ every: 2.h });
sim.run(2.h);
"""

with open("s.rhai", "w") as script:
    script.write(SCRIPT)
subprocess.run([sys.argv[1], "run", "s.rhai", "--out", "run", "--device", "cpu"], check=True)

data = xr.open_zarr("run/results.zarr")
assert list(data.time.values) == [np.datetime64(f"2026-03-01T0{hour}:00") for hour in range(3)]
assert data.temperature.units == "K" and list(data.x.values) == [1, 3, 5, 7]
right = (data.x + 10 * data.y + 100 * data.z) / 4
assert (data.temperature.sel(time="2026-03-01T02:00") == right).all()
assert list(data.born_point_count.values) == [1, 2, 3]
assert list(data.born.values) == [0, 0, 1, 0, 1, 2] == list(data.born_point_x.values)
assert data.area.values.tolist() == [[2, 0.5]] * 3
assert data.temperature_probes.values.tolist() == [[222], [55.5]]
with open("run/temperature_probes.csv") as probes:
    assert probes.read().splitlines()[-1].endswith("55.5")


def last_frame(reader, name):
    with open(f"run/vtk/{name}.pvd") as series:
        file = series.read().split('file="')[-1].split('"')[0]
    reader.SetFileName(f"run/vtk/{file}")
    reader.Update()
    return reader.GetOutput()


image = last_frame(vtkXMLImageDataReader(), "temperature")
assert image.GetBounds() == (0, 8, 0, 6, 0, 4)
assert (vtk_to_numpy(image.GetCellData().GetArray("temperature")) == right.values.ravel(order="F")).all()
assert last_frame(vtkXMLPolyDataReader(), "born").GetPoint(2) == (2, 1, 0)
cells = last_frame(vtkXMLUnstructuredGridReader(), "area")
assert list(vtk_to_numpy(cells.GetCellData().GetArray("area"))) == [2, 0.5]
