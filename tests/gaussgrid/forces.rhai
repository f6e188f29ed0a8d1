// slow when emulated
// Forces and the virial against finite differences of the energy.
import "shared/cases" as cases;

let step = 2e-5;
for settings in [#{ cell: cases::square() }, #{ cell: cases::skewed(), operator: "tau" }, #{ cell: cases::skewed(), symmetric: false, operator: 302 }] {
    settings.eps = 1e-18;
    let engine = cases::filled(settings);
    let start = engine.position.array();
    let force = engine.force.array();
    let virial = engine.virial();
    let energy = engine.energy();
    for pick in [[0, 0], [0, 2], [1, 1], [2, 0]] {
        let ends = [];
        for sign in [1, -1] {
            let moved = start.flatten();
            moved[3 * pick[0] + pick[1]] += sign * step.bohr;
            engine.position = moved.reshape([3, 3]);
            ends.push(engine.energy());
        }
        cases::check(`force ${pick}`, abs((ends[1] - ends[0]) / (2 * step.bohr) - force[pick[0]][pick[1]]) / abs(force).max(), 1e-7);
    }
    for pick in [[0, 0], [0, 1], [1, 0], [2, 1], [2, 2]] {
        let ends = [];
        for sign in [1, -1] {
            engine.cell = cases::strained(settings.cell, pick[0], pick[1], sign * step);
            engine.position = cases::strained(start, pick[0], pick[1], sign * step);
            ends.push(engine.energy());
        }
        // The points' volume changes too.
        let right = (ends[1] - ends[0]) / (2 * step) + if pick[0] == pick[1] { energy } else { 0.Ha };
        cases::check(`virial ${pick}`, abs(right - virial[pick[0]][pick[1]]) / abs(virial).max(), 1e-7);
    }
}
