// Series drive parameters, in steps or along lines, by times or by dates.
import "shared/helpers" as h;

let rates = series([1, 3, 4].s, [0.1, 0.3, 0.2].with_unit("1/s"));
h::near([0, 1, 2, 3.5, 9].map(|time| rates.at(time.s)), [0.1, 0.1, 0.2, 0.25, 0.2].with_unit("1/s"), 1e-16 / 1.s);
let saw = series([0, 1].s, [0, 4].m, #{ repeat: 3.s });
h::same([2, 3, 3.5, -1].map(|time| saw.at(time.s)), [2, 0, 2, 2].m);

// A line is taken at the middle of each step. An adaptive engine lands on each jump.
let sim = simulation();
let fixed = h::block(sim, 1, #{ cooling: rates });
let free = h::block(sim, 1, #{ step: (), adaptive: true });
free.cooling = series([0, 0.3, 0.7].s, [0.1, 0, 0.2].with_unit("1/s"), #{ between: "step", repeat: 2.s });
fixed.ambient = 0.K;
free.ambient = 0.K;
sim.run(4.s);
h::near(fixed.temperature, 300.K * 0.9 * 0.85 * 0.75 * 0.75, 1e-12.K);
h::near(free.temperature, 300.K * (0.97 * (1 - 0.2 * 1.3)) ** 2, 1e-12.K);
fixed.cooling = 0 / 1.s;
sim.run(6.s);
assert(fixed.cooling == 0 / 1.s);

// Dates, with offsets and across a leap day. One without has the start's.
let sim = simulation(#{ start: "2028-02-28T23:00:00+01:00" });
let dated = series(table(#{ date: ["2028-02-28T22:00Z", "2028-03-01T00:00Z", "2028-03-01T03:00:00+02:00"], rate: [0, 0.5, 0].with_unit("1/h") }), #{ between: "step" });
let cell = h::block(sim, 1, #{ step: 1.h, cooling: dated });
cell.ambient = 0.K;
sim.at("2028-03-01T01:00", |now| { sim.state.seen = [now, dated.at(now) * 1.h * 1.h]; });
sim.run("2028-03-02T00:00Z");
h::same(sim.state.seen, [26, 0.5].h);
h::near(cell.temperature, 150.K, 1e-12.K);
assert(sim.date == "2028-03-02T00:00:00Z" && dated.at("2028-03-01T01:30") == 0.5 / 1.h);

h::refused("does not come after", || series([1, 1].s, [1, 2]));
h::refused("not an ISO 8601 date", || series(["1/3/2028"], [1]));
h::refused("calendar", || h::block(simulation(), 1, #{ cooling: dated }));
h::refused("must be at least 0", || h::block(simulation(), 1, #{ cooling: series([0, 1].s, [0, -1].with_unit("1/s")) }));
h::refused("the time 1.5 s is no multiple of 1 s", || h::block(simulation(), 1, #{ cooling: series([0, 1.5].s, [0, 0].with_unit("1/s"), #{ between: "step" }) }));

// After a restore, only the series of that time drives.
let sim = simulation();
let cell = h::block(sim, 1, #{ cooling: series([0, 2].s, [0.1, 0.2].with_unit("1/s"), #{ between: "step" }) });
let fork = sim.snapshot();
cell.cooling = series([0, 3].s, [0.7, 0.8].with_unit("1/s"), #{ between: "step" });
sim.run(1.s);
sim.restore(fork);
sim.run(4.s);
assert(cell.cooling == 0.2 / 1.s);
