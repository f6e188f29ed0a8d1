// Writes the files that the manual's commands take a reader to have, all small.
let corner = [381955, 6354025, 0].m;
let places = zeros([12, 5, 1]).on_grid(corner, 10.m).positions();
let across = abs(places.y - 6354045.m);
write("dem.tif", (0.01 * (382100.m - places.x) + 0.05 * across).on_grid(corner, 10.m));
write("cover.tif", select(across < 5.m, 1.0, 2.0).on_grid(corner, 10.m));
write("gauges.csv", table([#{ name: "bridge", x: 382035.m, y: 6354045.m }]));
write("levels.csv", table().with_column("time", [60, 90, 120].s).with_column("bridge", [0.8, 0.82, 0.83].m));
write("flow.csv", table().with_column("time", [0, 120].s).with_column("discharge", [2, 2].with_unit("m^3/s")));
for name in ["points.csv", "probes.csv"] { write(name, table(#{ x: [3, 4], y: [0, 1], z: [2, 2] })); }
write("cases.csv", table(#{ dose: [1, 2].uM, rate: [1, 3] }));
write("box.xyz", read("water.xyz"), #{ cell: [5, 5, 5].angstrom });

let atoms = table(#{ x: [0, 1.2, 5].angstrom, y: [0, 0, 1].angstrom, z: [0, 0, 2].angstrom, charge: [-5, -5, -2].e });
write("dna.pqr", atoms);
write("system.txt", `PSF
3 !NATOM
1 A 12 GLY C C 0.5 12.0 0
2 A 12 GLY O O -0.5 16.0 0
3 A 13 SOD SOD SOD 0.0 23.0 0
1 !NBOND
1 2`);
let out = trajectory_writer("run.dcd");
for step in 0..2 { out.add(stack([atoms.x, atoms.y, atoms.z]) * (1 + 0.01 * step), [20, 20, 20].angstrom); }
out.close();
