"""Rasters go from GDAL to Consort and back, and keep their values, place and coordinate system."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio import CRS, Affine

warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
ROWS = np.random.default_rng(1).integers(1, 120, (37, 300))
NORTH_UP = Affine(2.5, 0, 382000.25, 0, -2.5, 6354000.5)
DEGREES = Affine(1 / 1200, 0, -84.4, 0, -1 / 1100, 36.7)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 32}
CONE = "+proj=lcc +lat_1=34 +lat_2=36 +lat_0=33 +lon_0=-79 +x_0=600000 +datum=NAD83 +units=us-ft"


def make(name, dtype="float32", change=lambda file: None, **options):
    profile = {"crs": "EPSG:32756", "transform": NORTH_UP, "count": 1} | options
    values = (ROWS / 7 if "float" in dtype else ROWS).astype(dtype)
    if "nodata" in options:
        values[:32, :16] = options["nodata"]
    with rasterio.open(name, "w", width=300, height=37, dtype=dtype, **profile) as file:
        change(file)
        for band in file.indexes:
            file.write(values * band, band)
    return name


def run(script):
    Path("s.rhai").write_text(script)
    command = [sys.argv[1], "run", "s.rhai", "--device", "cpu", "--out", "out", "--force"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def packed(file):
    file.scales, file.offsets, file.units = [0.25], [-3], ["metre"]


names = [make(f"{dtype}.tif", dtype, nodata=0) for dtype in ["uint8", "int8", "uint16", "uint32", "int64"]]
for compress in ["none", "lzw", "deflate", "packbits", "zstd"]:
    for dtype, predictor in [("int16", 2), ("float32", 3), ("float64", 3), ("float32", 2)]:
        options = {"compress": compress, "predictor": predictor if compress not in ("none", "packbits") else 1}
        name = f"{compress}_{dtype}_{predictor}"
        names.append(make(f"{name}.tif", dtype, nodata=-9999, **options))
        names.append(make(f"{name}_big.tif", dtype, bigtiff="yes", endianness="big", **TILES, **options))
names += [
    make("nan.tif", nodata=np.nan),
    make("lowest.tif", nodata=float(np.finfo("f4").min)),
    make("inexact.tif", nodata=-99.9),
    make("wide.tif", "int32", nodata=-2147483647),
    make("sparse.tif", nodata=-1, sparse_ok=True, **TILES),
    make("bands.tif", count=2, compress="deflate", predictor=3, **TILES),
    make("planes.tif", count=3, interleave="band", **TILES),
    make("plane_strips.tif", count=2, interleave="band", blockysize=8),
    make("palette.tif", "uint8", lambda file: file.write_colormap(1, {1: (9, 9, 9)}), photometric="palette"),
    make("white.tif", "uint8", photometric="miniswhite", bigtiff="yes", endianness="big"),
    make("packed.tif", "int16", packed, nodata=-1),
    make("points.tif", change=lambda file: file.update_tags(AREA_OR_POINT="Point")),
    make("south_up.tif", transform=Affine(2, 0, 100, 0, 3, 200)),
    make("nowhere.tif", crs=None),
    make("site.tif", crs='LOCAL_CS["site",UNIT["foot",0.3048]]'),
    make("mollweide.tif", crs="ESRI:54009"),
]
for suffix in ["tif", "asc"]:
    names += [
        make(f"degrees.{suffix}", crs="EPSG:4326", transform=DEGREES),
        make(f"cone.{suffix}", crs=CONE),
        make(f"albers.{suffix}", crs="+proj=aea +lat_1=45 +lat_2=29 +lat_0=23 +lon_0=-96 +datum=WGS84"),
    ]
    names += [make(f"{code}.{suffix}", crs=f"EPSG:{code}", nodata=-5) for code in [2264, 3857, 25832, 27700]]

done = run(
    f"for name in {json.dumps(names)}"
    """ {
        let map = read(name);
        write(`${name}.npy`, map);
        write(`${name}.json`, #{ origin: map.origin, spacing: map.spacing });
        write(`${name}.tif`, map);
        write(`${name}.asc`, map);
    }"""
)
assert done.returncode == 0 and "bands.tif has 2 bands" in done.stderr, done.stderr


def north_up(file):
    """The values with NaN for nodata, and the west, south, east and north edges."""
    values = file.read(1, masked=True).astype("f8").filled(np.nan) * file.scales[0] + file.offsets[0]
    west, first, east, last = file.bounds
    return values[:: 1 if file.transform.e < 0 else -1], [west, min(first, last), east, max(first, last)]


def same(a, b):
    # GDAL reads ASCII grids in single precision.
    return np.allclose(a, b, rtol=1e-7, atol=0, equal_nan=True)


for name in names:
    with rasterio.open(name) as source:
        values, edges = north_up(source)
        crs, size = source.crs, np.array(source.res)
    assert same(np.load(f"out/{name}.npy")[:, ::-1, 0].T, values), name
    grid = json.loads(Path(f"out/{name}.json").read_text())
    metres = crs.units_factor[1] if crs and not crs.is_geographic else 1
    assert np.allclose(grid["origin"]["value"][:2], (edges[:2] + size / 2) * metres, rtol=1e-12), name
    assert np.allclose(grid["spacing"]["value"][:2], size * metres, rtol=1e-9), name
    for suffix in ["tif", "asc"]:
        with rasterio.open(f"out/{name}.{suffix}") as copy:
            assert same(north_up(copy)[0], values), (name, suffix)
            assert np.allclose(north_up(copy)[1], edges, rtol=1e-13), (name, suffix)
            # ESRI's text has no order of axes, which GDAL counts as a difference.
            assert copy.crs == crs or copy.crs.to_proj4() == crs.to_proj4() != "", (name, suffix, copy.crs)
for name, dtype, nodata in [("lowest", "float32", np.finfo("f4").min), ("none_float64_3", "float64", -9999)]:
    with rasterio.open(f"out/{name}.tif.tif") as copy:
        assert copy.dtypes == (dtype,) and copy.nodata == nodata, name

# Heights in survey feet, and the keywords of ARC/INFO.
make("heights.tif", "int16", crs="EPSG:2264+6360")
make("old.asc")
Path("old.prj").write_text("Projection UTM\nZone 56\nDatum WGS84\nUnits METERS\nYshift 10000000\nParameters\n")
done = run('write("old.tif", read("old.asc")); write("top.json", read("heights.tif").max().value("m"));')
assert done.returncode == 0, done.stderr
assert np.isclose(json.loads(Path("out/top.json").read_text()), ROWS.max() * 1200 / 3937, rtol=1e-12)
with rasterio.open("out/old.tif") as copy:
    assert copy.crs == CRS.from_epsg(32756)

whole = Path(make("whole.tif", compress="deflate")).read_bytes()
Path("cut.tif").write_bytes(whole[:-100])
Path("damaged.tif").write_bytes(whole[:-2000] + bytes(range(200)) + whole[-1800:])
for name, words in [
    (make("turned.tif", transform=NORTH_UP * Affine.rotation(10)), "gdalwarp"),
    (make("picture.tif", transform=None, crs=None), "gdal_translate"),
    (make("mislabelled.tif", crs="EPSG:4326"), "is in degrees"),
    (make("bits.tif", "uint8", nbits=7), "7 bits"),
    ("cut.tif", "cut short: strip"),
    ("damaged.tif", "from row"),
]:
    done = run(f'read("{name}");')
    assert done.returncode == 2 and name in done.stderr and words in done.stderr, (name, done.stderr)
