"""The workflow on files as a GIS and a logger write them. The gauges come from `inundation`, with a known n."""

import contextlib
import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from clients import consort, raises

rows, columns = np.mgrid[0:9, 0:30]
in_channel = abs(rows - 4) < 2


def save(name, values, pixel=10):
    place = rasterio.Affine(pixel, 0, 382000, 0, -pixel, 6354090)
    layout = {"height": len(values), "width": len(values[0]), "count": 1, "nodata": 0, "dtype": values.dtype}
    with rasterio.open(name, "w", crs="EPSG:32756", transform=place, **layout) as file:
        file.write(values, 1)


save("dem.tif", 20 - 0.03 * columns + np.where(in_channel, 0, 0.5))
save("truth.tif", np.where(in_channel, 0.025, 0.09))
cover = np.where(in_channel, 11, 42).astype("uint8").repeat(2, 0).repeat(2, 1)
cover[:2, -2:] = 0
save("cover.tif", cover, 5)
Path("gauges.csv").write_text("name,x,y\nweir,382065,6354045\nold mill,382175,6354045\ndead,382205,6354045\n")
Path("flow.csv").write_text("time,discharge\n0,5\n120,10\n480,80\n")
site = {
    "terrain": "dem.tif",
    "gauges": "gauges.csv",
    "inflow": "flow.csv",
    "inflow_at": "382005,6354045",
    "outlets": "east",
}
event = consort.run("flood/inundation", site | {"manning": "truth.tif", "end": 480, "every": 30}, device="cpu")

levels = pd.read_csv(event.folder / "gauges.csv").pivot(index="time [s]", columns="gauge", values="level [m]").round(3)
levels.iloc[3:6, 0] = np.nan
levels.index = pd.Timestamp("2026-03-01T06:00") + pd.to_timedelta(levels.index, "s")
levels["battery"], levels["dead"] = 12.1, np.nan
site |= {"land_cover": "cover.tif", "observed": "observed.csv"}
# The logger starts late, and the inflow's own dates say when the run does.
levels[2:].to_csv("observed.csv", index_label="date", date_format="%Y-%m-%dT%H:%M:%S")
Path("flow.csv").write_text("date,discharge\n2026-03-01T06:00,5\n2026-03-01T06:02,10\n2026-03-01T06:08,80\n")
with warnings.catch_warnings(record=True) as warned:
    run = consort.run("flood/calibrate", site, device="cpu")
assert all(word in str(own.message) for word, own in zip(["dead", "battery", "no data"], warned, strict=True))
found = [run.summary[f"manning_class_{own}"] for own in (11, 42)]
np.testing.assert_allclose(found, [0.025, 0.09], rtol=0.02)

peaks = []
for size in ["0.5", "1", "2"]:
    with rasterio.open(run.folder / f"size_{size}/max_depth.tif") as file:
        assert file.crs.to_epsg() == 32756 and file.bounds.left == 382000
        peaks.append(file.read(1))
with rasterio.open(event.folder / "max_depth.tif") as file:
    np.testing.assert_allclose(peaks[1], file.read(1), atol=0.01)
assert peaks[0].sum() < peaks[1].sum() < peaks[2].sum()
Path("faulty.csv").write_text("time,weir\n60,20.1\n120,ERR\n")
raises(consort.InputError, "faulty.csv:3", consort.run, "flood/calibrate", site | {"observed": "faulty.csv"})
raises(consort.InputError, "check", consort.run, "flood/calibrate", site | {"start": "2026-01-03", "end": 60})
Path("classes.csv").write_text("class,low,high\n11,0.01,0.1\n")
raises(consort.InputError, "42", consort.run, "flood/calibrate", site | {"classes": "classes.csv"})

# The most memory that a run has held is much the same after 200 trials as after 20. Its state is about 5 MB.
Path("trials.rhai").write_text("""import "consort:calibration" as calibration;
    let sim = simulation();
    let river = sim.add("flood", #{ terrain: zeros([200, 200, 1]).m.on_grid([0, 0, 0].m, 10.m), scheme: "hll", gauges: [#{ x: 9.m, y: 9.m }] });
    river.depth = |cell| 1.m + 0.001 * cell.x;
    let gauges = sim.record(river.gauge_level, #{ every: 1.s });
    sim.record(river.depth, #{ every: 1.s });
    calibration::minimise(sim, #{ a: [0.01, 0.1], b: [0.01, 0.1], c: [0, 1], d: [0, 1] }, |p| {
        river.manning = |cell| if cell.x < 20.m { p.a } else { p.b };
        sim.run(2.s);
        print(read("/proc/self/status", #{ format: "txt" }).split("VmHWM:")[1].split("kB")[0]);
        gauges.values.max() + 0 * river.depth.array().max() + (p.c - p.d * p.d) ** 2 * 1.m
    }, #{ max_trials: 205, tolerance: 1e-300 });""")
with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()) as printed:
    run = consort.run("trials.rhai", device="cpu")
kilobytes = list(map(int, printed.getvalue().split()))
print(f"after 20 trials {kilobytes[19]} kB, and after 200 {kilobytes[199]} kB")
assert kilobytes[199] < kilobytes[19] + 10_000 and not run.dataset.variables
