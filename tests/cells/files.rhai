// slow when emulated
// Files that this test writes itself: PhysiCell's cells and rules, and our own CSV.
import "shared/helpers" as h;
let reference = param("reference", false);
let file = |name, text| { write(name, text); output(name) };

let cells = file.call("cells.txt", "\uFEFFX,y,z,cell type,volume,migration speed,custom:GFP\r\n\r\n0,0,0,T cell,skip,2,\r\n9,-0.,0,tumour,4000\r\n18,0,0,tumour,S,,0.5\r\n-80.,0,0,tumour");
let rules = file.call("rules.txt", `// Two signals raise the speed and one lowers it.
T cell,glucose,increases,migration speed,5,2,2,0
T cell,contact with tumour,increases,migration speed,5,1,4,0
T cell,time,decreases,migration speed,1,0.1,1,0
tumour,custom:GFP,increases,glucose uptake,8,0.5,3,0
tumour,custom:GFP,increases,transform to T cell,1e9,0.1,1,0
tumour,volume,increases,custom:size,1,4000,1,1`);
let sim = simulation();
let model = h::add(sim, reference, #{
    physicell_cells: cells, physicell_rules: rules, types: [#{ name: "T cell", speed: h::speed(3) }, "tumour"], low: -100.um, high: 100.um,
    substances: #{ glucose: #{ diffusivity: 0.with_unit("um^2/min"), initial: 4.0 } },
});
h::close(model.volume / 1.um ** 3, [2494, 4000, 2494, 2494], 1e-12);
h::same(model.speed / h::speed(1), [2, 0, 0, 0]);
h::same(model.GFP, [0, 0, 0.5, 0]);
sim.run(0.1.min);
let raised = 3 + (5 - 3) * (4 + 2 ** 4) / (1 + 4 + 2 ** 4);
h::close(model.speed / h::speed(1), [raised + (1 - raised) / 2, 0, 3, 0], 1e-12);
h::same(model.table().type, ["T cell", "tumour", "T cell", "tumour"]);
h::close(model.glucose_uptake * 1.min, [0, 0, 4, 0], 1e-12);
h::close(model["size"][1], 0.5, 1e-12);

let plain = h::make(reference, #{ physicell_cells: file.call("old.txt", "1,2,3,0\n4,5,6,2\n") });
h::same(plain.type, [0, 2]);

for trial in [
    [":2: expected a number in field 2, found \"1..5\"", "0,0,0,0\n0,1..5,0,0"],
    [":3: expected x, y, z, a type and at most 0 more", "x,y,z,type\n\n0,0,0"],
    [":1: expected a type in field 4", "0,0,0,tumour"],
    [":2: `volume` must be above zero", "x,y,z,type,volume\n0,0,0,a,-1"],
    [":1: the header must start with x, y, z and type", "x,y,diameter\n"],
] {
    h::refused(trial[0], || h::make(reference, #{ physicell_cells: file.call("wrong.txt", trial[1]) }));
}
for trial in [
    [":1: expected 8 fields, found 7", "default,volume,increases,apoptosis,1,1,1"],
    [":2: expected increases or decreases", "\ndefault,volume,raises,apoptosis,1,1,1,0"],
    [":1: the signal `oxygen`", "default,oxygen,increases,fuse to default,1,1,1,0"],
    [":1: the behaviour `fuse to default`", "default,oxygen,increases,fuse to default,1,1,1,0"],
    [":1: `death_rate` must be at least 0", "default,volume,decreases,apoptosis,-1,1,1,0"],
] {
    h::refused(trial[0], || h::make(reference, #{ physicell_rules: file.call("wrong.txt", trial[1]) }));
}
h::refused(":1: this is not XML", || h::make(reference, #{ physicell_snapshot: cells }));
h::refused("has no <microenvironment>", || h::make(reference, #{ physicell_snapshot: file.call("other.txt", "<PhysiCell_settings/>") }));

// What is written comes back to the bit.
let first = h::make(reference, #{
    cells: table(normal([20, 3], 1) * 1.mm).with_column("Radius", random(20, 2) * 5.um).with_column("type", select(arange(20) < 5, 1, 0)),
    types: ["a b", "c"], columns: #{ charge: 0.5.mV, path: [1, 2, 3].nm, is_marked: false },
});
first.each(|cell| if cell.id % 3 == 0 { cell.divide(); cell.is_marked = true; });
write("first.csv", first.table());
let second = h::make(reference, #{ cells: read(output("first.csv")) });
for name in first.table().columns() { h::same(second.table()[name], first.table()[name]); }

// Shapes are filled with cells that just touch.
for trial in [[ball([0, 0, 0].um, 10.um), "hexagonal", 13], [ball([3, 4].um, 10.um), "hexagonal", 7], [box([0, 0, 0].um, [20, 20, 40].um), "cubic", 45]] {
    let filled = h::make(reference, #{ cells: fill(trial[0], 10.um, #{ packing: trial[1] }) });
    h::same(filled.count(), trial[2]);
    h::near(filled.map(|cell| cell.neighbours(15.um).min(|other, r| r)), 10.um, 1e-12.um);
}
