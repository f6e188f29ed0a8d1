// XYZ and cube files that other programs wrote. The right values are the files' own text.
let folder = `${param("data", (), "")}/gaussgrid`;
fn near(found, right) {
    assert(abs(array(found) - right).max() <= 1e-8 * abs(array(right)).max(), `${found} is not ${right}`);
}

for molecules in [32, 64, 256] {
    let water = read(`${folder}/h2o-${molecules}.xyz`);
    assert(water.len == 3 * molecules && water.where("element O").len == molecules);
}
let first = read(`${folder}/h2o-32.xyz`)[0];
near([first.x, first.y, first.z], [2.280398, 9.146539, 5.088696].angstrom);
near(read(`${folder}/h2o-32.xyz`, #{ part: "cell" }), cell_vectors([9.8528, 9.8528, 9.8528]));

let cubegen = `${folder}/cube/cubegen_h2o_5points.cube`;
let density = read(cubegen);
assert(density[2][2][2] == 297.621 && density[0][1][2] == 4.10794e-7 && density[4][4][4] == 6.56256e-9);
near(density.origin, [-4.959870, -4.962685, -4.976424].bohr);
near(read(cubegen, #{ part: "atoms" }).y, [0.008050, 1.674524, -0.445560].bohr);

let skewed = `${folder}/cube/aelta.cube.gz`;
near(read(skewed).positions()[2][1][0], [3.7252, 3.2626, 0].bohr);
let atoms = read(skewed, #{ part: "atoms" });
assert(atoms.len == 72 && atoms.element[0] == "Si" && atoms.charge[1] == 0.1.e);
