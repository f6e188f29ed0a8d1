// slow when emulated
// Each fault is named, and the cells stay as they were.
import "shared/helpers" as h;
let reference = param("reference", false);
let two = h::balls([[0, 0, 0, 10], [6, 0, 0, 10]]).with_column("id", [4, 9]);
let make = |more| h::make(reference, #{ cells: two } + more);

for trial in [
    ["rows 1 and 2 of the cells both have the id 4", #{ cells: two.with_column("id", [4, 4]) }],
    ["row 2 of the cells: `diameter` must be above zero", #{ cells: two.with_column("diameter", [1, 0].um) }],
    ["row 1 of the cells: `mass` must be above zero, but is -1", #{ cells: two.with_column("mass", [-1, 1]) }],
    ["`y`: at index 1: must be finite", #{ cells: two.with_column("y", array([1, 0]) / [1, 0] * 1.um) }],
    ["`x`: expected a length", #{ cells: two.with_column("x", [1, 2]) }],
    ["two columns give the cells' `diameter`", #{ cells: two.with_column("radius", [1, 2].um) }],
    ["need the columns `x` and `y`", #{ cells: two.select(["x", "diameter"]) }],
    ["in two dimensions z must be 0", #{ cells: two.with_column("z", [0, 1].um), dimensions: 2 }],
    ["the periodic box is too thin: its side along y is 26 µm", #{ bounds: ["open", "periodic", "open"], low: 0.um, high: 26.um }],
    ["need both corners", #{ bounds: "closed" }],
    ["unknown field `adherance`", #{ defaults: #{ adherance: 1 } }],
    ["unknown type `c`", #{ cells: two.with_column("type", ["a", "c"]), types: ["a", "b"] }],
    ["has a `speed` already", #{ columns: #{ speed: 1 } }],
    ["no multiple of the shortest", #{ step: 2.s, life_step: 3.s }],
    ["either a `duration` or a `rate`", #{ cycle: [#{ from: "a" }] }],
    ["needs the distance", #{ law: "custom" }],
    ["only the `custom` law", #{ force_law: |a, b, r| r / 1.min }],
    ["expected a speed", #{ law: "custom", cutoff: 1.um, force_law: |a, b, r| r }],
    ["cannot read `pressure`", #{ law: "custom", cutoff: 1.um, force_law: |a, b, r| b.pressure * r / 1.min }],
    ["cannot draw random", #{ law: "custom", cutoff: 1.um, force_law: |a, b, r| random() * r / 1.min }],
    ["no multiple of the `spacing`", #{ low: 0.um, high: 50.um, substances: #{ dye: #{ diffusivity: 1.with_unit("um^2/s") } } }],
] {
    h::refused(trial[0], || make.call(trial[1]));
}

let tissue = make.call(#{ bounds: "periodic", low: -20.um, high: 20.um, max_cells: 3, law: "spring" });
let state = || tissue.table(["diameter", "mass", "generation"]);
let before = state.call();
for trial in [
    ["cell 9: `volume` must be above zero", || { tissue.each(|cell| { cell.volume = (5 - cell.id) * 1.um ** 3; cell.die(); }); }],
    ["cell 4: `mass` must be above zero", || { tissue.mass = [0, 1]; }],
    ["would be NaN in the element with id 9", || { tissue.each(|cell| if cell.id == 9 { cell.position.x = sqrt(0 - cell.id) * 1.um; }); }],
    ["growing from 2 to 4 cells: `max_cells` is 3", || { tissue.each(|cell| cell.divide()); }],
    ["from 10 up", || tissue.add([#{ id: 7, x: 0.um, y: 0.um }])],
    ["unknown field `colour`", || tissue.add([#{ x: 0.um, y: 0.um, colour: 1 }])],
    ["no living cell has the id 5", || tissue.bond([#{ a: 4, b: 5, stiffness: 1 / 1.s }])],
    ["the periodic box is too thin", || tissue.sum(|cell| cell.neighbours(20.um).count())],
    ["same for every element", || tissue.sum(|cell| cell.neighbours(cell.diameter).count())],
    ["unknown function `divde`", || { tissue.each(|cell| cell.divde()); }],
    ["unknown label `tumour`", || tissue.count(|cell| cell.type == "tumour")],
] {
    h::refused(trial[0], trial[1]);
    // Nothing of the refused request is left for the next one.
    tissue.each(|cell| if cell.id < 0 { cell.remove(); cell.diameter = 1.um; });
    assert(`${state.call()}` == `${before}`, trial[0]);
}
tissue.diameter = 20.um;
h::refused("the periodic box is too thin", || tissue.relax(1));

// The third step meets a NaN, and the cells are where the second left them.
let wild = make.call(#{ law: "custom", cutoff: 20.um, step: 1.min, force_law: |a, b, r| if r < 9.um || a.id == 4 { 1.um / 1.min } else { sqrt(-r / 1.um) * 1.um / 1.min } });
h::refused("the force on cell 9", || wild.relax(5));
h::same(wild.position.x, [-2, 8].um);

// A closure's other writes stand, and are held to the bounds.
let boxed = make.call(#{ bounds: "closed", low: -10.um, high: 10.um });
h::refused("`mass` must be above zero", || { boxed.each(|cell| { cell.mass = -1; cell.position.y = 500.um; cell.divide(); }); });
h::same(boxed.position.y, [10, 10].um);
