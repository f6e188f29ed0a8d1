// Runs a Peka2D case as it is: give its .DAT file, with the others beside it.
//
// Without one, it runs a small circular dam break of that kind.
import "shared/study" as study;
let file = param("case", (), "The case's .DAT file");
let scheme = param("scheme", "roe", "Peka2D's own is roe", #{ choices: ["muscl", "hll", "roe"] });
let end = param("end", (), "How long to run; by default the case's own time", #{ like: 1.s });
let gauges = param("gauges", (), "A CSV file of name, x and y");
let precision = param("precision", "f64", "Of the water", #{ choices: ["f32", "f64"] });

let given = read(file ?? "shared/circle.DAT");
// The case's Courant number is for its own scheme.
if scheme == "muscl" { given.parameters.remove("cfl"); }
let solutes = given.parameters.solutes.keys();
let sim = simulation();
let river = sim.add("flood", given.parameters + #{ scheme: scheme, precision: precision, gauges: study::gauges(gauges) });
for name in ["depth"] + solutes { study::film(sim, river, river[name], given.frames_every); }
sim.record(river.velocity, #{ every: given.frames_every, format: ["zarr", "vtk"] });
study::follow(sim, river, end ?? given.end, given.every, solutes);
write("cells.csv", river.table());
study::write_maps(river);
