// slow when emulated
// A script's own loops end where solve() does, a failure keeps its history, and a snapshot brings back each step.
import "shared/cases" as cases;
let settings = #{ cutoff: 40.Ry, rel_cutoff: 15.Ry };
let solved = cases::scf(settings);
let energy = solved.energy();
cases::check("the electrons", abs((solved.density_matrix * solved.overlap_matrix).sum() - 8), 1e-10);

let sim = simulation();
let engine = sim.add("dft", cases::scf_settings(settings + #{ basis_file: "shared/basis.txt", potential_file: "shared/potentials.txt" }));
engine.guess();
cases::check("the guess's electrons", abs((engine.density_matrix * engine.overlap_matrix).sum() - 8), 1e-10);
let saved = ();
while !engine.build().converged {
    engine.extrapolate();
    if engine.history().len == 3 { saved = sim.snapshot(); }
    engine.diagonalise();
}
assert((engine.history().energy == solved.history().energy).all());
engine.position = 1.1 * engine.position;
engine.solve();
// These places would overlap in the snapshot's cell.
engine.cell = [9, 6, 8].bohr;
engine.position = array([[0, 0, 0], [2, 0, 0], [7, 0, 0]]).bohr;
sim.restore(saved);
engine.diagonalise();
assert(engine.energy() == energy && engine.history().len == solved.history().len);

// Plain mixing of densities. A matrix that a script wrote has a residual too, but is never the solution.
engine.guess();
for turn in 0..12 {
    let old = engine.density_matrix.array();
    engine.diagonalise();
    engine.density_matrix = 0.4 * old + 0.6 * engine.density_matrix;
}
cases::check("mixing", abs(engine.build().energy - energy).value("Ha"), 1e-4);
engine.density_matrix = solved.density_matrix;
let step = engine.build();
assert(!step.converged && abs(step.residual / solved.history().residual[-1] - 1) < 1e-6);

// A matrix that a script wrote is the one that is diagonalised, here with every level raised alike.
engine.kohn_sham_matrix = engine.kohn_sham_matrix + 3.Ha * engine.overlap_matrix;
engine.diagonalise();
cases::check("raised levels", abs(engine.build().energy - energy).value("Ha"), 1e-10);
engine.kohn_sham_matrix = -engine.kohn_sham_matrix;
engine.diagonalise();
assert(engine.build().energy > energy + 1.Ha);

// A matrix that commutes without being a solution does not hold the DIIS up.
engine.guess();
engine.density_matrix = 0;
engine.solve();
assert(engine.history().len < solved.history().len + 4);
// The steps have ended, so a new tolerance counts.
engine.tolerance = 1e-9.Ha;
engine.energies();
assert(engine.history().residual[-1] < 1e-9.Ha);

// A level shift changes the path, but not the end.
let shifted = cases::scf(settings + #{ level_shift: 0.5.Ha });
cases::check("a level shift", abs(shifted.energy() - energy).value("Ha"), 1e-10);
assert(abs(shifted.history().energy[2] - solved.history().energy[2]) > 1e-5.Ha);

let short = cases::scf(settings + #{ max_iterations: 2 });
short.kohn_sham_matrix = short.core_matrix;
assert(short.history().len == 1);
cases::refused("did not converge in 2 iterations", || short.force.max());
assert((short.history().energy == solved.history().energy[0..3]).all());
short.max_iterations = 50;
assert(short.energy() == energy);

// Two functions that are the same count once.
let twice = cases::file("twice.txt", "H one\n1\n1 0 0 1 1\n0.5 1\nH two\n1\n1 0 0 1 2\n0.5 1 1\n");
let pair = ["one", "two"].map(|name| cases::scf(settings + #{ atoms: cases::water()[1..3], basis_file: twice, basis: name }));
cases::check("dependent functions", abs(pair[0].energy() - pair[1].energy()).value("Ha"), 1e-10);
assert(pair[1].orbitals().len == 2);

// By symmetry its excited state has no residual, but is not the answer.
let pair = cases::scf(settings + #{ atoms: table(#{ element: ["H", "H"], x: [-0.7, 0.7].bohr, y: [0, 0].bohr, z: [0, 0].bohr }) });
let ground = pair.energy();
pair.kohn_sham_matrix = -pair.kohn_sham_matrix;
pair.diagonalise();
assert(pair.build().converged && pair.build().energy > ground + 1.Ha);
cases::check("the ground state", abs(pair.energy() - ground).value("Ha"), 1e-10);
