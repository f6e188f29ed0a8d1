// Far from a cloud of charges, its potential is that of their sum.
param("device_tolerance", 1e-4, "Maps are in single precision");
let places = random([200, 3], 1).nm - 0.5.nm;
let msm = simulation().add("msm", #{
    atoms: table(places).with_column("charge", (zeros(200) + 0.01).e), spacing: 2.angstrom, padding: 4.angstrom,
    points: [#{ x: 100.nm, y: 0.nm, z: 0.nm }], method: "multilevel",
});
assert(abs(msm.point_potential.max().value("e/A") - 0.002) < 2e-5, "the potential is not Coulomb's");
