// Rasters, meshes and shapes, from text written here. GDAL checks GeoTIFF in tests/python/geotiff.py.
fn parsed(format, text) {
    write("sample.txt", text.reduce(|all, line| `${all}${line}` + "\r\n", ""));
    read(output("sample.txt"), #{ format: format })
}
fn refused(format, text, words) {
    let message = "";
    try { parsed(format, text); } catch (error) { message = `${error}`; }
    assert(words in message, `expected "${words}", found "${message}"`);
}
fn same(found, right) {
    assert(found.shape == array(right).shape && (found == right).all(), `${found} is not ${right}`);
}
fn changed(lines, row, line) {
    lines[row] = line;
    lines
}

// The north row comes first, and may wrap.
let asc = ["NCOLS 3", "nrows 2", "xllcorner 100", "yllcorner 200", "cellsize 10", "NODATA_value -1", "1 2", "3 4 -1 6.5"];
let dem = parsed("asc", asc);
write("dem.asc", dem);
write("dem.tif", dem);
for map in [dem, read(output("dem.asc")), read(output("dem.tif"))] {
    same(map.origin, [105, 205, 0].m);
    same(map.spacing, [10, 10, 1].m);
    same(select(map.is_finite(), map, 99), [[[4], [1]], [[99], [2]], [[6.5], [3]]]);
}
let oblong = parsed("asc", ["ncols 2", "nrows 1", "xllcenter 5", "yllcenter 7", "dx 0,5", "dy 2", "1,25 -9999"]);
same(oblong.origin, [5, 7, 0].m);
same(oblong.spacing, [0.5, 2, 1].m);
assert(oblong[0][0][0] == 1.25 && !oblong[1][0][0].is_finite());
refused("asc", changed(asc, 7, "3 4"), "sample.txt:7: the grid has 6 nodes, and 4 values follow");
refused("asc", changed(asc, 7, "3 4 x 6"), ":8: `x` is not a number");
refused("asc", changed(asc, 0, "ncols 1e15"), "values follow");
refused("asc", changed(asc, 4, "cellsize 0"), ":5: expected a size above zero");
refused("asc", changed(asc, 2, ""), "lacks `xllcorner`");
refused("tif", asc, "the TIFF header is damaged");

// A value that equals the nodata number stays a value. Lengths become metres, and a GeoTIFF keeps the unit.
let speeds = array([-9999, 0.1]).reshape([2, 1, 1]).with_unit("um/s").on_grid([1, 2, 0].km, 0.5.km);
write("speeds.tif", speeds);
write("speeds.asc", speeds);
same(read(output("speeds.tif")), speeds);
same(read(output("speeds.asc"), #{ units: "um/s" }), speeds);
same(read(output("speeds.tif")).origin, [1000, 2000, 0].m);

// One mesh in each format: a square and a triangle, with gaps in the ids.
let sms = [
    "MESH2D", "E4Q 7 10 20 40 5000 2", "E3T 9 20 30 40 3 0.5", "E2L 11 10 20 1", "ND 10 0 0 1", "nd 20 2 0 2",
    "ND 30 4 0 3", "ND 40 2 2 4", "ND 5000 0 2 5.0e+000", "NS 5000 10", "NS -20 1 \"river mouth\"", "NS 30 -40", "MAT 2 \"bed\"",
];
let names = ["$PhysicalNames", "2", "1 1 \"river mouth\"", "2 2 \"bed\"", "$EndPhysicalNames"];
let v22 = concat(concat(["$MeshFormat", "2.2 0 8", "$EndMeshFormat"], names), [
    "$Nodes", "5", "10 0 0 1", "20 2 0 2", "30 4 0 3", "40 2 2 4", "5000 0 2 5", "$EndNodes",
    "$Elements", "7", "1 15 2 0 1 10", "2 1 2 1 1 5000 10", "3 1 2 1 1 10 20", "4 1 2 2 2 30 40",
    "7 3 2 2 1 10 20 40 5000", "8 3 2 6 1 10 20 40 5000", "9 2 2 3 2 20 30 40", "$EndElements", "$Comments", "words", "$EndComments",
]);
let v41 = concat(concat(["$MeshFormat", "4.1 0 8", "$EndMeshFormat"], names), [
    "$Entities", "0 2 2 0", "1 0 0 0 2 2 0 1 1 0", "2 2 0 0 4 2 0 1 -2 0", "1 0 0 0 2 2 0 2 2 6 1 1", "2 2 0 0 4 2 0 1 3 0", "$EndEntities",
    "$Nodes", "2 5 10 5000", "1 1 1 2", "10", "20", "0 0 1 0.5", "2 0 2 1", "2 1 0 3", "30", "40", "5000", "4 0 3", "2 2 4", "0 2 5", "$EndNodes",
    "$Elements", "4 5 2 9", "1 1 1 2", "2 5000 10", "3 10 20", "1 2 1 1", "4 30 40", "2 1 3 1", "7 10 20 40 5000",
    "2 2 9 1", "9 20 30 40 10 10 10", "$EndElements",
]);
write("mesh.2dm", parsed("msh", v41));
for mesh in [read(output("mesh.2dm")), parsed("2dm", sms), parsed("msh", v22), parsed("msh", v41)] {
    same(mesh.nodes, array([[0, 0, 1], [2, 0, 2], [4, 0, 3], [2, 2, 4], [0, 2, 5]]).m);
    same(mesh.cells, [[0, 1, 3, 4], [1, 2, 3, -1]]);
    same(mesh.ids, [7, 9]);
    same(mesh.materials, [2, 3]);
    same(mesh.lines["river mouth"], [[4, 0], [0, 1]]);
    same(mesh.lines["2"], [[2, 3]]);
    assert(mesh.lines.len() == 2 && mesh.material_names.bed == 2 && mesh.crs == ());
}
refused("2dm", changed(sms, 2, "E3T 9 20 31 40 3"), ":3: there is no node 31");
refused("2dm", changed(sms, 2, "E3R 9 20 30 40 3"), ":3: expected the element E3T");
refused("2dm", changed(sms, 2, "E3T 9 20 30"), ":3: expected an id, 3 nodes");
refused("2dm", changed(sms, 3, "ND 30 1 1 1"), ":7: there are two nodes 30");
refused("2dm", changed(sms, 11, "NS 30 40"), ":12: the node string has no end");
refused("msh", changed(v22, 1, "4 0 8"), ":2: expected version 2.2 or 4.1");
refused("msh", changed(v22, 9, "999999999999"), ":16: expected a node's tag, found `$EndNodes`");
refused("msh", changed(v22, 24, "9 4 2 3 2 10 20 30 40"), ":25: element 9 has type 4");
refused("msh", v41.extract(0, 20), "the file ends");

// Feet go out with the .prj, and metres come back.
let bare = #{ nodes: array([[0, 0], [3, 0], [0, 3]]).km, cells: [[0, 1, 2]], crs: "EPSG:2264" };
write("feet.2dm", bare);
let back = read(output("feet.2dm"));
assert(back.crs == "EPSG:2264" && abs(back.nodes.x - [0, 3, 0].km).max() < 1.nm);

let feature = |geometry| `{"type": "Feature", "properties": {"value": 2, "unit": "storeys"}, "geometry": ${geometry}}`;
let ring = "[[0, 0], [4, 0], [0, 4], [0, 0]]";
let shapes = parsed("geojson", [
    `{"type": "FeatureCollection", "features": [`,
    feature.call(`{"type": "MultiPolygon", "coordinates": [[${ring}, ${ring}], [${ring}]]}`), ",",
    feature.call("null"), ",",
    feature.call(`{"type": "GeometryCollection", "geometries": [{"type": "LineString", "coordinates": [[1, 2, 9], [3, 4, 9]]},
        {"type": "MultiPoint", "coordinates": [[5, 6], [7, 8]]}]}`),
    "]}",
]);
assert(shapes.map(|shape| `${shape.geometry} ${shape.parts.len}`) == ["polygon 3", "line 1", "point 2"]);
same(shapes[1].parts[0], array([[1, 2], [3, 4]]).deg);
assert(shapes[2].crs == "EPSG:4326" && shapes[2].properties.unit == "storeys");
let point = |more| [`{"type": "Point", "coordinates": [3937, 0]${more}}`];
let named = |name| `, "crs": {"type": "name", "properties": {"name": "${name}"}}`;
let unplaced = parsed("geojson", point.call(""))[0];
assert(unplaced.crs == () && unplaced.parts[0][0][0] == 3937.m);
let surveyed = parsed("geojson", point.call(named.call("urn:ogc:def:crs:EPSG::2264")))[0];
assert(surveyed.crs == "EPSG:2264" && abs(surveyed.parts[0][0][0] - 1200.m) < 1.nm);
refused("geojson", point.call(named.call("urn:ogc:def:crs:OGC:1.3:CRS84")), "is not a longitude and a latitude");
refused("geojson", [`{"type": "Polygon", "coordinates": ${ring}}`], "feature 1: expected 3 positions");
refused("geojson", ["{", `"type": "Point",`], "not valid JSON");
refused("dat", ["x y", "1 2"], ":1: expected Peka2D's release number");
