// A pollutant is spilt into a river that has come to a steady flow, and is followed downstream.
//
// Without a terrain, it is a made-up meander. A place is x,y in the terrain's metres, or a GeoJSON file.
import "shared/study" as study;
let terrain = param("terrain", (), "A raster (.tif, .asc) or a mesh (.msh, .2dm)");
let inlet = param("inlet", "west", "The edge, the mesh's line or the place where the river enters");
let outlet = param("outlet", "east", "The one where it leaves");
let inflow = param("inflow", "30", "The river's discharge in m³/s, or a CSV file of time (s) and discharge");
let slope = param("slope", 0.001, "The river's, at the outlet");
let manning = param("manning", "0.03", "Manning's n: a number, a raster, or GeoJSON polygons with the property `manning`");
let spill_at = param("spill_at", (), "The place of the spill");
let mass = param("mass", 100.kg, "How much is spilt");
let start = param("start", 1500.s, "When the spill begins, after the river has filled its bed");
let duration = param("duration", 120.s, "How long it lasts");
let decay = param("decay", 0 / 1.h, "The rate at which the pollutant breaks down");
let gauges = param("gauges", (), "A CSV file of name, x and y");
let end = param("end", 2400.s, "How long to run");
let every = param("every", 30.s, "The time between rows and frames");
if terrain != () && spill_at == () { throw "give the place of the spill, `spill_at`"; }
if end <= start { warn("the run ends before the spill's `start`"); }
if duration <= 0.s { throw "`duration` must be above zero"; }

let middle = |x| 120.m + 60.m * sin(x / 90.m);
let meander = || {
    let places = zeros([200, 60, 1]).on_grid([2, 2, 0].m, 4.m).positions();
    (min(((places.y - middle.call(places.x)) / 14.m) ** 2, 3) * 1.m + 0.001 * (800.m - places.x)).on_grid([2, 2, 0].m, 4.m)
};
let examples = [200, 450, 750].map(|x| #{ name: `${x} m`, x: x.m, y: middle.call(x.m) });

// It comes with a trickle of water, too little to change the flow.
let trickle = 1.with_unit("L/s");
let pulse = series([-1.s, start, start + duration], [0, 1, 0] * trickle, #{ between: "step" });
let sim = simulation();
let river = sim.add("flood", #{
    terrain: if terrain == () { meander.call() } else { read(terrain) }, manning: study::roughness(manning),
    gauges: study::gauges(gauges) ?? if terrain == () { examples },
    boundaries: [
        #{ name: "inlet", along: study::place(inlet, false), kind: "inflow", discharge: study::number_or_file(inflow, "m^3/s") },
        #{ name: "outlet", along: study::place(outlet, false), kind: "normal_depth", slope: slope },
    ],
    solutes: #{ pollutant: #{ unit: "mg/L", turbulence: true, decay: decay } },
    inflows: [#{
        name: "spill", at: if spill_at == () { [60.m, middle.call(60.m)] } else { study::place(spill_at, false) }, discharge: pulse,
        concentrations: #{ pollutant: mass / (trickle * duration) },
    }],
});
study::film(sim, river, river.depth, 5 * every);
study::film(sim, river, river.pollutant, every);
study::follow(sim, river, end, every, ["pollutant"]);
write("pollutant_ledger.csv", river.ledger("pollutant"));
write("pollutant.tif", river.raster("pollutant"));
report("still_in_the_river", river.balance("pollutant").amount);
report("mass_error", river.balance("pollutant").error);
