// large
// What the SCF refuses, and why.
import "shared/cases" as cases;
let atoms = cases::scf_settings(#{}).atoms;
cases::refused("valence electrons, 7, is odd", || cases::scf(#{ atoms: atoms[0..2] }));
cases::refused("leaves 7.5 of 8", || cases::scf(#{ net_charge: 0.5.e }));
cases::refused("cannot hold 24 electrons", || cases::scf(#{ net_charge: -16.e }));
cases::refused("atoms 2 and 4 overlap", || cases::scf(#{ atoms: atoms[[0, 1, 2, 1]] }));
cases::refused("has no potential `hard` for the element O", || cases::scf(#{ potential: "hard" }));
cases::refused("names no potential for the element H", || cases::scf(#{ potential: #{ O: "soft" } }));
cases::refused("on each side of the isolated system", || cases::scf(#{ boundary: "isolated", cell: [5, 9, 9].bohr }));
cases::refused("only a periodic system", || cases::scf(#{ boundary: "isolated", cell: [12, 12, 12].bohr }).stress());
cases::refused("bare charge 1 lies on atom 2", || cases::scf(#{ cell: [14, 14, 14].bohr, charges: atoms[1..2].with_column("charge", [1].e) }).energy());

let engine = cases::scf(#{});
engine.position = array([[0, 0, 0], [2, 0, 0], [0, 6.1, 0]]).bohr;
cases::refused("atoms 1 and 3 overlap: they are 0.1 bohr apart across", || engine.energy());
let far = table(#{ x: [99].bohr, y: [0].bohr, z: [0].bohr, charge: [1].e });
cases::refused("whole and alone", || cases::scf(#{ charges: far }).energy());

for own in [
    ["O x\n2 4\n0.5 0\n0\n", "has no potential for the element H"],
    ["O x\n2 4\n0.5 1 -1\n", "p.txt:1: the file ends inside this potential"],
    ["O x\n0\n0.5 0\n0\n", "p.txt:2: a potential needs valence electrons"],
    ["O x\n2 4\n0.5 2 -1\n0\n", "p.txt:3: the line ends before a coefficient"],
    ["O x\n2 4\n0.5 1 -1 2\n0\n", "p.txt:3: the line has more than its 1"],
    ["O x\n2 4\n0 0\n0\n", "p.txt:3: the radius 0"],
    ["O x\n2 4\n0.5 0\nNLCC 1\n0.3 1 2\n0\n", "p.txt:4: potentials with NLCC"],
    ["O x\n2 4\n0.5 0\n1\n0.4 2 1 2\nH x\n", "p.txt:6:"],
    ["O x\n2 4\n0.5 0\n1\n0.4 1 1\n0.4 1 1\n", "p.txt:6: the potential has more rows"],
    ["O x ALL\n4 4 0\n0.25 0\nH x\n1\n0.2 0\n", "p.txt:1: an all-electron entry"],
] {
    cases::refused(own[1], || cases::scf(#{ potential_file: cases::file("p.txt", own[0]), potential: "x" }));
}
