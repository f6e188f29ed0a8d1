"""A lake in a terrain that GDAL wrote: GDAL finds each map in the same place, with its depths."""

import subprocess
import sys

import numpy as np
import rasterio

rows, columns = np.mgrid[0:12, 0:20]
bed = (100 + 0.5 * columns + 0.25 * rows).astype("float32")
bed[0, :3] = -32768
place = rasterio.Affine(5, 0, 382250, 0, -4, 6354300)
layout = {"width": 20, "height": 12, "count": 1, "dtype": "float32", "nodata": -32768}
with rasterio.open("dem.tif", "w", crs="EPSG:32756", transform=place, **layout) as file:
    file.write(bed, 1)

settings = ["--set=terrain=dem.tif", "--set=level=104", "--set=end=2"]
subprocess.run([sys.argv[1], "run", "flood/inundation", "--out=lake", *settings], check=True)

for name in ["max_depth", "max_level", "max_speed", "max_hazard", "arrival", "duration"]:
    with rasterio.open(f"lake/{name}.tif") as file:
        assert file.crs.to_epsg() == 32756, name
        assert file.transform.almost_equals(place), name
        assert file.nodata == -32768, name
        assert file.read(1, masked=True).mask[0, :3].all(), name
with rasterio.open("lake/max_depth.tif") as file:
    right = np.where(bed < 0, -32768, np.maximum(104 - bed, 0))
    np.testing.assert_allclose(file.read(1), right, atol=1e-5)

# The other ways into the workflows, on a terrain of the user's own.
with open("gauges.csv", "w") as table:
    table.write("name,x,y\nlow,382262,6354290\n")
with open("flow.csv", "w") as table:
    table.write("time,discharge\n0,0\n10,2\n")
pond = "382320,6354250,382352,6354250,382352,6354301,382320,6354301"
for workflow, given, inflow in [
    ("inundation", "inflow=flow.csv inflow_at=382330,6354270 gauges=gauges.csv outlets=west rain=20", 10),
    ("dam_break", f"reservoir={pond} level=114", 0),
    ("dam_break", f"reservoir={pond} level=114 mesh_size=8 dam=382320,6354300,382320,6354252", 0),
    ("spill", "inlet=east outlet=west inflow=2 spill_at=382340,6354298 start=1 duration=2", 20.002),
]:
    settings = [f"--set={own}" for own in f"terrain=dem.tif end=10 every=5 {given}".split()]
    subprocess.run([sys.argv[1], "run", f"flood/{workflow}", "--out=own", "--force", *settings], check=True)
    last = np.loadtxt("own/balance.csv", delimiter=",", skiprows=1)[-1]
    np.testing.assert_allclose(last[[0, 2, 5]], [10, inflow, 0], atol=1e-8, err_msg=workflow)
