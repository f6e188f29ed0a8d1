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
    ["its two borders", slab + #{ local: [#{ corner: [0, 0, 0], counts: [8, 20, 27], border: [5, 0, 0] }] }],
    ["no primitive 7", #{ tasks: [task + #{ primitive_b: 7 }] }],
    ["beyond the local grid", slab + #{ tasks: [task], method: "exact" }],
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

cases::refused("too many tiles", || cases::engine(#{ tasks: [task + #{ radius: 280.bohr }] }).prepare());

for (bad, number) in [
    ["orbital 2 has the norm 0.81", "4 1.0", "4 0.9"],
    ["from 1 to 4, found `5`", "4 1.0", "5 1.0"],
    [":2: the unit of length", "[Atoms] AU", "[Atoms]"],
    [":6: unknown shell `k`", "sp 1", "k 1"],
    ["ends inside this shell", "sp 1", "sp 2"],
    ["[Atoms] has no atom 2", "1 0\n", "2 0\n"],
    ["has no `Occup=`", "Occup= 0\n", ""],
    ["one index and one coefficient", "4 1.0", "4 1.0 2 0.5"],
    ["no [MO] section", "[MO]", "[FREQ]"],
] {
    let text = cases::hydrogen();
    text.replace(bad[1], bad[2]);
    cases::refused(bad[0], || simulation().add("orbitals", #{ wavefunction: cases::file(`bad${number}.txt`, text) }));
}

cases::refused("cut.txt:2: the file ends before `border_mask`", || simulation().add("gaussgrid", #{ task_file: cases::file("cut.txt", "#Grid task v10\northorhombic 1\n") }));
