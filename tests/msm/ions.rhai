// Ion placement, against the same greedy rule written with arrays.
import "shared/cases" as cases;
let reference = param("reference", false, "");

for cell in [(), [14, 13, 12].angstrom] {
    let medium = #{ atoms: cases::charges(random([6, 3], 9) * 4 + 4, [-1, -1, -2, 1, -1, -1]), periodic: if cell != () { "xyz" }, cell: cell };
    let msm = simulation().add("msm", medium + #{ origin: [0, 0, 0].angstrom, spacing: 1.1.angstrom, counts: [12, 11, 10], tolerance: 1e-5, reference: reference });
    let ions = msm.place_ions([#{ name: "MG", charge: 2.e, count: 2 }, #{ name: "CL", charge: -1.e, count: 1 }, #{ name: "NA", charge: 1.e }], 3.angstrom, 4.angstrom);
    assert((ions.name == ["MG", "MG", "CL", "NA", "NA"]).all());

    let nodes = msm.potential.positions().reshape([1320, 3]);
    let clear = simulation().add("msm", medium).exact_at(nodes).nearest >= 3.angstrom;
    for ion in ions {
        let energy = (ion.charge * simulation().add("msm", medium).exact_at(nodes).potential).value("e^2/A");
        let best = nodes[select(clear, energy, 1e9).argmin()];
        assert(norm(best - [ion.x, ion.y, ion.z]) < 1e-9.angstrom, `${ion} is not at ${best}`);
        let placed = table([#{ x: ion.x, y: ion.y, z: ion.z, charge: ion.charge }]);
        clear = clear & (simulation().add("msm", medium + #{ atoms: placed }).exact_at(nodes).nearest >= 4.angstrom);
        medium.atoms = concat(medium.atoms, placed);
    }
}

// Of the six nodes that tie, the lowest index wins.
let tie = simulation().add("msm", #{ atoms: cases::charges([[0, 0, 0]], [-1]), counts: 7, spacing: 1.angstrom, reference: reference }).place_ions([#{ charge: 1.e }], 2.angstrom);
assert(tie.len == 1 && tie.x[0] == -2.angstrom);
