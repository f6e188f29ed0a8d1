// slow when emulated
// Bad input is named, with its cause.
import "shared/cases" as cases;
let atoms = cases::water();
atoms.element = ["O", "H", "Zn"];
let task = #{ atom_a: 0, set_a: 0, primitive_a: 0, atom_b: 0, set_b: 0, primitive_b: 0, image_x: 0, image_y: 0, image_z: 0, level: 0, radius: 2.bohr };
let slab = #{ levels: 1, counts: [[24, 20, 27]], local: [#{ corner: [0, 0, 0], counts: [8, 20, 27] }] };
for bad in [
    ["no basis for the element Zn", #{ atoms: atoms }],
    ["no basis `smal` for the element O", #{ basis: "smal" }],
    ["names no basis for the element H", #{ basis: #{ O: "small-alias" } }],
    ["singular", #{ cell: [[1, 2, 3], [2, 4, 6], [0, 0, 5]].bohr }],
    ["too many pairs", #{ cell: [0.01, 0.01, 0.01].bohr }],
    ["which is too many", #{ cell: [7, 6, 8].um }],
    ["tells the two functions apart", #{ operator: "current_x" }],
    ["no operator has the number 404", #{ operator: 404 }],
    ["for 2 levels", #{ counts: [[9, 9, 9]] }],
    ["more points along an axis", #{ counts: [[9, 9, 9], [8, 12, 8]] }],
    ["no primitive 7", #{ tasks: [task + #{ primitive_b: 7 }] }],
    ["beyond the local grid", slab + #{ tasks: [task], mode: "exact" }],
    ["short.txt:1: the file ends inside", #{ basis_file: cases::file("short.txt", "O small\n1\n1 0 0 2 1\n1.0 1.0\n") }],
    ["long.txt:5: the basis has more rows", #{ basis_file: cases::file("long.txt", "O small\n1\n1 0 0 1 1\n1.0 1.0\n0.5 1.0\n") }],
    ["from 0 to 6, found `7`", #{ basis_file: cases::file("high.txt", "O small\n1\n1 0 7 1 1\n1.0 1.0\n") }],
] {
    cases::refused(bad[0], || cases::engine(bad[1]));
}

// What is refused leaves the engine as it was.
let engine = cases::filled(#{});
let energy = engine.energy();
cases::refused("[11, 11]", || engine.density_matrix = zeros([10, 10]));
cases::refused("singular", || engine.cell = [7, 0, 8].bohr);
cases::refused("within 1e7 bohr", || engine.position = (zeros([3, 3]) + 1e9).bohr);
engine.integrate();
assert(engine.energy() == energy && engine.position[0][0] == 0.3.bohr);

for (bad, number) in [
    ["orbital 2 has the norm 0.81", "4 1.0", "4 0.9"],
    ["from 1 to 4, found `5`", "4 1.0", "5 1.0"],
    [":2: the unit of length", "[Atoms] AU", "[Atoms]"],
    [":6: unknown shell `k`", "sp 1", "k 1"],
    ["ends inside this shell", "sp 1", "sp 2"],
    ["[Atoms] has no atom 2", "1 0\n", "2 0\n"],
    ["has no `Occup=`", "Occup= 0\n", ""],
    ["no [MO] section", "[MO]", "[FREQ]"],
] {
    let text = cases::hydrogen();
    text.replace(bad[1], bad[2]);
    cases::refused(bad[0], || simulation().add("orbitals", #{ wavefunction: cases::file(`bad${number}.txt`, text) }));
}

// A task file of our own, for a Gaussian of exponent one that reaches a single point.
let text = "#Grid task v10\northorhombic 0\nborder_mask 0\nfunc 100\nla_max 0\nla_min 0\nlb_max 0\nlb_min 0\nzeta 1\nzetb 0\nrscale 2\n"
    + "dh 0 1 0 0\ndh 1 0 1 0\ndh 2 0 0 1\ndh_inv 0 1 0 0\ndh_inv 1 0 1 0\ndh_inv 2 0 0 1\nra 1 2 3\nrab 0 0 0\nnpts_global 4 4 4\n"
    + "npts_local 4 4 4\nshift_local 0 0 0\nborder_width 0 0 0\nradius 0.6\no1 0\no2 0\nn1 1\nn2 1\npab 0 0 3\nngrid_nonzero 1\n"
    + "grid 1 2 3 6\nhab 0 0 6\nforce_a 0 0 0\nforce_b 0 0 0\nvirial 0 0 0 0\nvirial 1 0 0 0\nvirial 2 0 0 0\n#THE_END\n";
import "../../scripts/gaussgrid/shared/replay" as replay;
assert(replay::errors(cases::file("task.txt", text), "exact").error.max() < 1e-15);
cases::refused("ends before `force_b`", || replay::errors(cases::file("cut.txt", text.split("force_b")[0]), "exact"));
