// slow when emulated
// Forces and moves against BioDynaMo's own tests, PhysiCell 1.14.2, OpenVT's chain and closed forms.
import "shared/helpers" as h;
import "../../scripts/bench/cells/shared/tissue" as tissue;
let reference = param("reference", false);
let per_minute = 1.with_unit("um/min");

for precision in ["f64", "f32"] {
    let tolerance = h::tolerance(precision);
    let make = |more| h::make(reference, #{ precision: precision } + more);
    let force = |rows, more| make.call(#{ cells: h::balls(rows) } + more).force[0] / per_minute;

    h::close(force.call([[1.1, 1, 0.9, 8], [0, 0, 0, 5]], #{}), [7.1429184067241138, 6.4935621879310119, 5.8442059691379109], tolerance);
    h::close(force.call([[1.1, 1, 0.9, 8], [5, 5, 0, 10]], #{}), [-5.7454658831720176, -5.892785521202069, 1.3258767422704656], tolerance);
    h::same(force.call([[0, 0, 0, 8], [11.01, 0, 0, 8]], #{}), [0, 0, 0]);

    // Both move by the forces from before either has.
    let cells = h::balls([[0, 0, 0, 9], [0, 5, 0, 11]]).with_column("mass", [1.4, 1.1]).with_column("adherence", array([0.3, 0.4]) * per_minute);
    let pair = make.call(#{ cells: cells, keep_displacement: true });
    pair.relax(1);
    h::close(pair.position.y[0], -0.07797206232558615.um, tolerance);
    h::close(pair.position.y[1], 5.099237170232565.um, tolerance);
    h::close(pair.displacement.y, [-0.07797206232558615, 0.099237170232565].um, tolerance);

    let n = arange(27);
    let cube = make.call(#{
        cells: (20 * stack([n % 3, floor(n / 3) % 3, floor(n / 9)])).with_unit("um"), cutoff: "largest_diameter",
        defaults: #{ diameter: 30.um, mass: 1, adherence: 0.4 * per_minute },
    });
    cube.relax(1);
    h::close(cube.position[0], -0.201609668095064.um, tolerance);
    h::same(cube.position[13], [20, 20, 20].um);

    for trial in [["cortex", 12.1875.um, 0.1.min], ["physicell", 20 / 21 * 10.um, 0.5.min]] {
        let rest = make.call(#{ cells: h::balls([[-3, 0, 0, 10], [3, 0, 0, 10]]), law: trial[0], step: trial[2], defaults: #{ mass: 1 } });
        rest.relax(200);
        h::near(rest.position.x[1] - rest.position.x[0], trial[1], 1e-4.um);
    }

    let packed = make.call(#{ cells: tissue::doubled(10), law: "physicell" });
    h::close(packed.mean(|cell| norm(cell.force)), 0.864918295561 * per_minute, max(tolerance, 1e-11));
    h::close(packed.pressure.mean(), 5.92249643349, max(tolerance, 1e-11));
    h::same(packed.contacts.sum(), 9444);
    packed.relax(5);
    h::near(packed.position[0], [10.1186573, 7.2317504, 4.0967246].um, max(10 * tolerance, 1e-7).um);

    let apart = [[0, 0, 0, 8], [7, 0, 0, 12]];
    h::close(force.call(apart, #{ law: "spring", stiffness: 5 / 1.min }), [-15, 0, 0], tolerance);
    h::close(force.call(apart, #{ law: "hertz", modulus: 0.3 / 1.um / 1.min }), [-0.4 * sqrt(2.4) * 3 ** 1.5, 0, 0], tolerance);
    // A script's law may differ between the two, and read columns and captured arrays.
    let push = [[1, 2], [3, 4]];
    let own = make.call(#{
        cells: h::balls(apart).with_column("type", ["a", "b"]).with_column("charge", [2.0, -3.0]), law: "custom", cutoff: 8.um,
        force_law: |a, b, r| push[a.type][b.type] * a.charge * b.charge * (b.diameter - r) / 1.min,
    });
    h::close(own.force.x / per_minute, [60, -18], tolerance);
    own.force_law = |a, b, r| if a.type == "a" { per_minute } else { 0 * per_minute };
    own.relax(1);
    h::close(own.position.x, [-0.01, 7].um, tolerance);

    // Strengths are geometric means, and an affinity need not be mutual.
    let unlike = force.call(apart, #{
        cells: h::balls(apart).with_column("type", [0, 1]), law: "physicell", affinity: [[1, 0.5], [0.125, 1]],
        types: [#{ name: "soft", repulsion: 4 * per_minute, adhesion_range: 2 }, #{ name: "sticky", adhesion: 0.9 * per_minute }],
    });
    h::close(unlike, [0.6 * 0.25 * (1 - 7 / 15.5) ** 2 - sqrt(40) * 0.3 ** 2, 0, 0], tolerance);
}

let chain = h::make(reference, #{
    cells: stack([arange(11) / 2, zeros(11), zeros(11)]).with_unit("um"), defaults: #{ diameter: 1.um },
    law: "spring", stiffness: 18.2816647 / 1.min, step: 1e-4.min,
});
for stage in [[1000, 6.078852], [4000, 7.902151], [5000, 9], [10000, 9.772606]] {
    chain.relax(stage[0]);
    h::near(chain.position.x[10] - chain.position.x[0], stage[1].um, 2e-3.um);
}

// An overlap δ between springs falls at the rate 2k, so each integrator has its own factor for a step.
let z = 0.1;
for trial in [["euler", (1 - z) ** 2], ["heun", (1 - z + z * z / 2) ** 2], ["adams_bashforth", (1 - 1.5 * z) ** 2 + 0.5 * z]] {
    let pair = h::make(reference, #{ cells: h::balls([[0, 0, 0, 10], [6, 0, 0, 10]]), law: "spring", stiffness: 5 / 1.min, integrator: trial[0] });
    pair.relax(2);
    h::close(10.um - (pair.position.x[1] - pair.position.x[0]), 4.um * trial[1], 1e-12);
}
