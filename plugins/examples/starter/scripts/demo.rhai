// A drop spreads, and a row of cells senses it.
import "shared/shapes" as shapes;
require_plugin("starter", "0.1");
let end = param("end", 60.s, "How long to run");

let sim = simulation();
let dish = sim.add("starter", #{ step: 0.1.s, decay: 0.01 / 1.s }, "dish");
dish.concentration = |own| 5.uM * shapes::bell(hypot(own.x - 320.um, own.y - 320.um), 40.um);

let cells = sim.add("cells", #{
    cells: #{ x: [340, 400, 460].um, y: [320, 320, 320].um }, step: 1.s,
    defaults: #{ diameter: 20.um }, columns: #{ sensed: 0.nM, dose: 0.nM * 1.s },
});
sim.couple(dish.concentration, cells.sensed, #{ every: 1.s });
sim.every(1.s, cells.each(|cell| cell.dose += cell.sensed * 1.s));

sim.record(dish.concentration, #{ every: 5.s });
sim.run(end);
report("left", dish.concentration.mean());
report("doses", cells.dose.array());
