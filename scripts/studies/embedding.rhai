// An electron feels a classical charge, and the charge feels the electron: msm and gaussgrid, both ways.
//
// Both are Gaussians of exponent 1, so their energy is −erf(R/√2)/R.
import "shared/theory" as theory;
let distance = param("distance", 2.0.bohr, "Between the two centres");
let method = param("method", "exact", "How msm sums", #{ choices: ["exact", "multilevel"] });
let spacing = param("spacing", 0.2.bohr, "Of the grid, which is 12 bohr wide");
if distance <= 0.m || spacing <= 0.m || spacing > 1.bohr { throw "`distance` and `spacing` must be above zero, and `spacing` at most 1 bohr"; }

let sim = simulation();
let centre = #{ x: 6.bohr, y: 6.bohr, z: 6.bohr };
let side = round(12.bohr / spacing).to_int();
let qm = sim.add("gaussgrid", #{
    atoms: [centre + #{ element: "H" }], cell: [12, 12, 12].bohr, counts: [[side, side, side]], levels: 1,
    basis_file: "shared/basis.txt", basis: "wide", eps: 1e-18,
}, "qm");
qm.density_matrix = [[1]];
let smeared = #{ charge_shape: "gaussian", charge_radius: 1.bohr, method: method, tolerance: 1e-6 };
let voxels = qm.density.map(|rho| -1.e * rho * (12.bohr / side) ** 3);
let charge = sim.add("msm", smeared + #{ atoms: [centre + #{ charge: 1.e }], grid: qm.potential.grid }, "charge");
let cloud = sim.add("msm", smeared + #{ atoms: voxels.to_table("charge"), points: [centre] }, "cloud");

sim.couple(charge.potential.map(|phi| -1.e * phi), qm.potential);
sim.couple(voxels, cloud.charge, #{ mapping: "alias" });
sim.couple(charge.position, cloud.point_position, #{ mapping: "alias" });

// Moving the charge is enough: whatever is read follows.
let move_to = |r| charge.position = [[6.bohr + r, 6.bohr, 6.bohr]];
let closed = |r| -theory::erf(r / sqrt(2)) / r;
let scan = linspace(0.5, 5, 10).to_list();
plot("Energy", scan.bohr, scan.map(|r| { move_to.call(r.bohr); qm.energy() }), #{ label: "coupled", x_label: "distance", style: "points" });
plot("Energy", linspace(0.1, 5, 50).bohr, linspace(0.1, 5, 50).to_list().map(closed).Ha, #{ label: "theory" });

move_to.call(distance);
let r = distance.value("bohr");
let pull = (-closed.call(r) - sqrt(2 / PI()) * exp(-r * r / 2)) / r * 1.Ha / 1.bohr;
let share = if method == "exact" { 1e-9 } else { 1e-5 };
theory::check("energy", qm.energy().to("Ha"), closed.call(r).Ha, share * 1.Ha / 2);
theory::check("force", qm.force.x.sum(), pull, share * 1.Ha / 2.bohr);
theory::check("energy_back", (1.e * cloud.point_potential.sum()).to("Ha"), closed.call(r).Ha, share * 1.Ha / 2);
theory::check("force_back", (1.e * cloud.point_field.x.sum()).to("Ha/bohr"), -pull, share * 1.Ha / 2.bohr);
contour("The electron's energy in the charge's field", qm.potential);
contour("The electron's density", qm.density);
