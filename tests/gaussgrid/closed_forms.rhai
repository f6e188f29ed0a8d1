// One Gaussian, whose density, integrals and forces are known.
import "shared/cases" as cases;
let atom = table(#{ element: ["H"], x: [0.4].bohr, y: [4.9].bohr, z: [5.2].bohr });
let settings = #{ atoms: atom, cell: [10, 10, 10].bohr, basis: "bare", counts: [[40, 40, 40], [36, 36, 35]], cutoff: 130.Ry, eps: 1e-16 };
let engine = cases::engine(settings);
assert(engine.summary().levels.tasks[0] == 0 && engine.density.max() == 0 / 1.bohr ** 3);

// It lies on the coarser level, so the finer gets it by Fourier interpolation.
engine.density_matrix = [[2.0]];
let places = engine.density.positions().value("bohr");
let x = (places.x - 0.4 + 5) % 10 - 5;
let right = 2 * (2 / PI()) ** 1.5 * exp(-2 * (x ** 2 + (places.y - 4.9) ** 2 + (places.z - 5.2) ** 2));
cases::check("density", cases::error(cases::bare(engine.density.array()), right), 1e-7);
cases::check("electrons", abs(engine.electrons() - 2), 1e-13);
assert(engine.density_0.max() == 0 / 1.bohr ** 3);

// A wave of potential is damped by the Gaussian's transform.
let wave = 2 * PI() * 3 / 10;
engine.potential = cos(wave * places.x).Ha;
let damped = 2 * exp(-wave * wave / 8);
cases::check("force", abs(engine.force[0][0].value("Ha/bohr") - damped * wave * sin(wave * 0.4)), 1e-11);
cases::check("energy", abs(engine.energy().value("Ha") - damped * cos(wave * 0.4)), 1e-11);
