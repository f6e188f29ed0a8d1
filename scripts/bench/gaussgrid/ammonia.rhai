// B4: the density and the electrostatic potential of ammonia in 50 functions, on 80³ nodes with a margin of 3 bohr.
let quick = param("quick", false, "Take few nodes");
let wavefunction = param("wavefunction", (), "Another Molden file");
let counts = if quick { 16 } else { 80 };
let open = |settings| simulation().add("orbitals", settings + #{ wavefunction: wavefunction ?? "../../gaussgrid/shared/ammonia.molden" });

// Far away, a neutral molecule's potential falls as a dipole's; near by, it obeys Poisson's equation.
let step = 0.002;
let star = array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]]) * step + [-0.9, 0.4, 1.1];
let probe = open.call(#{ points: table(concat(star, array([[0, 0, 1e4]])).bohr) });
let esp = probe.esp.value("Ha/e");
let correct = abs((esp[0..7].sum() - 7 * esp[0]) / step ** 2 / (4 * PI()) - probe.density[0].value("1/bohr^3")) < 1e-5 && abs(esp[7]) < 1e-7;

for name in ["density", "esp"] {
    let seconds = 1e9;
    let agrees = true;
    for turn in 0..3 {
        let molecule = open.call(#{ counts: counts, padding: 3.bohr });
        let start = wall_time();
        molecule[name].compute();
        seconds = min(seconds, (wall_time() - start).value("s"));
        let values = molecule[name].array();
        let listed = open.call(#{ points: table(values.positions()[counts / 2][counts / 2]) });
        agrees &= abs(listed[name] / values[counts / 2][counts / 2] - 1).max() < 1e-9;
    }
    report(`B4 ${name}`, #{
        seconds: seconds, target_seconds: if name == "esp" && !quick && device() == "cuda" { 0.02 },
        bytes: 8 * counts ** 3, correct: correct && agrees,
    });
}
