"""A snapshot in PhysiCell's layout goes into the cells engine, and VTK reads the cells that come out."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

LABELS = [
    ("ID", 1),
    ("position", 3),
    ("total_volume", 1),
    ("cell_type", 1),
    ("uptake_rates", 1),
    ("damage_repair_rate", 1),
    ("GFP", 1),
]
CELLS = [[8, 30, 10, 5, 36 * np.pi, 3, 0.25, 0, 0.5], [2, 10, 50, -5, 288 * np.pi, 0, 10, 0, 7]]
VOXELS = [[x, y, 0, 8000, x + 100 * y] for y in (10, 30, 50) for x in (10, 30)]
starts = np.cumsum([0] + [size for _, size in LABELS])
labels = "".join(f'<label index="{at}" size="{size}">{name}</label>' for at, (name, size) in zip(starts, LABELS))
Path("snapshot.xml").write_text(f"""<MultiCellDS><microenvironment><domain>
  <mesh>
    <bounding_box>0 0 -10 40 60 10</bounding_box>
    <x_coordinates>10 30</x_coordinates><y_coordinates>10 30 50</y_coordinates><z_coordinates>0</z_coordinates>
  </mesh>
  <variables><variable name="growth factor">
    <diffusion_coefficient>100</diffusion_coefficient><decay_rate>0</decay_rate>
  </variable></variables>
  <data><filename>output/levels.mat</filename></data>
</domain></microenvironment>
<simplified_data source="PhysiCell">
  <cell_types><type ID="0">stem</type><type ID="3">T cell</type></cell_types>
  <labels>{labels}</labels><filename>cells.mat</filename>
</simplified_data></MultiCellDS>""")
for name, columns in (("cells", CELLS), ("levels", VOXELS)):
    header = np.array([0, len(columns[0]), len(columns), 0, len(name)], "<u4")
    Path(f"{name}.mat").write_bytes(header.tobytes() + name.encode() + np.array(columns, "<f8").tobytes())
Path("s.rhai").write_text("""
let cells = simulation().add("cells", #{ physicell_snapshot: "snapshot.xml", substances: #{ growth_factor: #{ boundary: 1 } } });
assert((cells.table().type == ["stem", "T cell"]).all());
write("cells.vtp", cells.table(["diameter", "GFP", "growth_factor_uptake", "local_growth_factor", "growth_factor_gradient"]));
""")
command = [sys.argv[1], "run", "s.rhai", "--out", "run", "--force", "--device", "cpu"]
subprocess.run(command, check=True)

reader = vtkXMLPolyDataReader()
reader.SetFileName("run/cells.vtp")
reader.Update()
cells = reader.GetOutput()
assert cells.GetNumberOfVerts() == 2
assert vtk_to_numpy(cells.GetPoints().GetData()).tolist() == [[10, 50, -5], [30, 10, 5]]
for name, right in {
    "id": [2, 8],
    "diameter": [12, 6],
    "GFP": [7, 0.5],
    "growth_factor_uptake": [10, 0.25],
    "local_growth_factor": [5010, 1030],
    "growth_factor_gradient_y": [100, 100],
}.items():
    np.testing.assert_allclose(vtk_to_numpy(cells.GetPointData().GetArray(name)), right, rtol=1e-14)

Path("cells.mat").write_bytes(Path("cells.mat").read_bytes()[:-8])
cut = subprocess.run(command, check=False, capture_output=True, text=True)
assert cut.returncode == 2 and "cells.mat: its size does not fit" in cut.stderr, cut.stderr
