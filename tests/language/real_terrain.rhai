// Rasters, meshes, shapes and cases that other programs wrote. The right values are GDAL's, Gmsh's and the publishers'.
let folder = `${param("data", (), "")}/flood`;
fn near(found, right, tolerance) {
    assert(abs(found - right) <= tolerance, `${found} is not ${right}`);
}
// A cell's corners, with a triangle's first again as its fourth.
fn corners(mesh) {
    let columns = mesh.cells.transpose();
    [0, 1, 2, 3].map(|k| mesh.nodes[if k < columns.len { select(columns[k] < 0, columns[0], columns[k]) } else { columns[0] }])
}
fn areas(mesh) {
    let p = corners(mesh);
    let a = p[2] - p[0];
    let b = p[3] - p[1];
    abs(a.x * b.y - a.y * b.x) / 2
}

for sample in [
    ["dem/jacksboro.tif", [403, 344], 138632, 236, 1076, 531.0312],
    ["dem/olinda_dem_utm25s.tif", [111, 111], 12321, -1, 88, 21.6652],
    ["dem/olinda_bigtiff_be.tif", [111, 111], 12321, -1, 88, 21.6652],
    ["dem/dem_with_holes.tif", [100, 100], 8796, 85.7, 200, 137.9748],
    ["merewether/dem.asc.gz", [321, 416], 321 * 416 - 73, 16.4731, 51.9693, 28.159261],
    ["monai/bathymetry.asc.gz", [393, 244], 393 * 244, -0.13535, 0.125, ()],
] {
    let dem = read(`${folder}/${sample[0]}`);
    write("copy.tif", dem);
    write("copy.asc", dem);
    for map in [dem, read(output("copy.tif")), read(output("copy.asc"))] {
        let valid = map.flatten()[map.flatten().is_finite()];
        assert(map.shape == concat(sample[1], [1]) && valid.len == sample[2], sample[0]);
        // The right values have four decimals.
        near(valid.min(), sample[3], 5e-5);
        near(valid.max(), sample[4], 5e-5);
        near(valid.mean(), sample[5] ?? valid.mean(), 5e-5);
        near(abs(map.origin - dem.origin).max() / dem.spacing[0], 0, 1e-7);
    }
}
let jacksboro = read(`${folder}/dem/jacksboro.tif`);
near(jacksboro.origin[0], (-84.41375 + 0.5 / 1200).deg, 1e-6.deg);
near(jacksboro.origin[1], (36.732917 - 343.5 / 1200).deg, 1e-6.deg);
near(read(`${folder}/dem/olinda_bigtiff_be.tif`).spacing[1], 89.994.m, 1.mm);

for sample in [["houses", 57], ["road", 1]] {
    let shapes = read(`${folder}/merewether/${sample[0]}.geojson`);
    assert(shapes.len == sample[1] && shapes.all(|shape| shape.geometry == "polygon" && shape.crs == "EPSG:32756"));
}

for name in ["pier_v22", "pier_v41", "pier_v41_binary"] {
    let mesh = read(`${folder}/meshes/${name}.msh`);
    assert(mesh.nodes.len == 264 && mesh.cells.shape == [451, 3] && mesh.lines.keys() == ["inlet", "outlet"]);
    near(areas(mesh).sum().value("m^2"), 388.4298, 5e-5);
    assert((mesh.materials == mesh.material_names["river bed"]).all());
    assert((mesh.nodes.x[mesh.lines.inlet.flatten()] == 0.m).all() && (mesh.nodes.x[mesh.lines.outlet.flatten()] == 40.m).all());
}
for sample in [
    ["hydro_as-2d.2dm.gz", 300, [245, 4], 5],
    ["mesh_with_numbering_gaps.2dm", 5, [2, 4], 0],
    ["unordered_ids.2dm", 5, [2, 4], 0],
    ["multi_material.2dm", 11, [12, 3], 0],
    ["triangleE6T.2dm", 22, [6, 3], 0],
] {
    let mesh = read(`${folder}/meshes/${sample[0]}`);
    assert(mesh.nodes.len == sample[1] && mesh.cells.shape == sample[2] && mesh.lines.len() == sample[3], sample[0]);
}

let malpasset = read(`${folder}/malpasset/malpasset.2dm.gz`);
let triangle = malpasset.cells.transpose()[3] < 0;
assert(malpasset.nodes.len == 13541 && triangle.sum() == 18372 && (!triangle).sum() == 3814);
let p = corners(malpasset);
let three = p[0].z + p[1].z + p[2].z;
let depth = max(100.m - select(triangle, three / 3, (three + p[3].z) / 4), 0.m);
near((areas(malpasset) * depth)[malpasset.materials == 1].sum().value("m^3"), 48.92e6, 0.005e6);

let dam = read(`${folder}/peka2d/dam.DAT`);
near(dam.end, 1.8.s, 1.ns);
let given = dam.parameters;
assert(given.terrain.cells.shape == [3200, 3] && given.terrain.nodes.len == 1681 && given.level.len == 3200);
assert(given.cfl == 0.9 && given.dry_depth == 1.mm && (given.manning == 0.03).all() && given.boundaries.len == 0);
near(areas(given.terrain).sum().value("m^2"), 1600, 1e-9);
// This control file is sound, but came without its mesh.
let message = "";
try { read(`${folder}/peka2d/upstream.DAT`); } catch (error) { message = `${error}`; }
assert("the case has no upstream.FED" in message, message);
