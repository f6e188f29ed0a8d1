// slow when emulated
// Collocation and integration are adjoints, through all levels, and the two modes and the two products agree.
import "shared/cases" as cases;

for cell in [cases::square(), cases::skewed()] {
    for operator in ["density", "tau", "current_x_moment_z"] {
        let grids = [];
        for way in [#{ method: "exact" }, #{}, #{ tensor_cores: false }] {
            way.mixin(#{ cell: cell, operator: operator, symmetric: operator != "current_x_moment_z", eps: 1e-14 });
            let engine = cases::filled(way);
            let terms = engine.density * engine.potential * engine.summary().levels.volume[0];
            let trace = (engine.density_matrix * engine.potential_matrix).sum();
            cases::check(`${operator}: adjoint`, abs(terms.sum() / trace - 1), 1e-12);
            cases::check(`${operator}: energy`, abs(engine.energy() / trace - 1), 1e-13);
            grids.push(engine.density.array());
        }
        cases::check(`${operator}: fast against exact`, cases::error(grids[1], grids[0]), 1e-10);
        cases::check(`${operator}: the plain product`, cases::error(grids[2], grids[1]), 1e-13);
    }
}

// Products too steep for a skewed grid's three factors take another way.
let steep = ["exact", "fast"].map(|method| cases::filled(#{ cell: cases::skewed(), levels: 1, counts: [[12, 10, 15]], method: method }));
cases::check("steep density", cases::error(steep[1].density, steep[0].density), 1e-9);
cases::check("steep matrix", cases::error(steep[1].potential_matrix, steep[0].potential_matrix), 1e-9);
