// What is due when, and in which order.
import "shared/helpers" as h;

let sim = simulation();
let fast = h::block(sim, 1, #{ step: 0.1.s, cooling: 1 / 1.s });
let slow = h::block(sim, 1, #{ step: 0.25.s, cooling: 1 / 1.s });
let free = h::block(sim, 1, #{ step: (), adaptive: true });
fast.ambient = 0.K;
slow.ambient = 0.K;
sim.state = #{ log: [], calls: 0, rises: [], first: 0 };
sim.every(0.3.s, |now| {
    h::near(fast.temperature, 300.K * 0.9 ** (now / 0.1.s), 1e-10.K);
    sim.state.log.push(`a${now.value("s")}`);
});
sim.every(0.5.s, |now| {
    h::near(slow.temperature, 300.K * 0.75 ** (now / 0.25.s), 1e-10.K);
    sim.state.log.push(`b${now.value("s")}`);
}, #{ from: 0.s, to: 1.5.s });
sim.at([1.5, 0.01].s, || sim.state.log.push(`c${sim.time.value("s")}`));
sim.every(0.07.s, free.each(|cell| cell.temperature += 1.K));
sim.every(1.s, h::counter(sim));
sim.when(0.1.s, |now| now % 1.s > 0.65.s, |now| sim.state.rises.push(now));
sim.when(0.1.s, |now| now % 1.s > 0.65.s, || sim.state.first += 1, #{ once: true });
sim.run(0.5.s);
sim.run(0.5.s);
sim.run(2.s);
assert(sim.state.log == ["b0.0", "c0.01", "a0.3", "b0.5", "a0.6", "a0.9", "b1.0", "a1.2", "a1.5", "b1.5", "c1.5", "a1.8"], `${sim.state.log}`);
assert(sim.time == 2.s && sim.state.calls == 2 && sim.state.first == 1 && !sim.stopped);
h::same(sim.state.rises, [0.7, 1.7].s);
h::same(free.temperature, 328.K);

// A stop waits until every engine is at the end of a step.
sim.when(0.1.s, || fast.temperature.max() < 300.K * 0.9 ** 21.5, || sim.stop());
sim.run(1.h);
assert(sim.time == 2.5.s && sim.stopped);

h::refused("the period 150 ms is no multiple of 100 ms, the step of heat", || sim.every(0.15.s, || fast.temperature.max()));
h::refused("the end 2.6 s is no multiple of 250 ms", || sim.run(2.6.s));
h::refused("already 2.5 s", || sim.run(1.s));
h::refused("is past", || sim.at(1.s, || ()));

// Picoseconds are exact after a month.
let sim = simulation();
let counter = sim.points([[0, 0, 0].m]);
counter.add_field("calls", 0);
sim.every(10.day, counter.each(|own| own.calls += 1));
sim.run(30.day);
sim.every(100.ps, counter.each(|own| own.calls += 1), #{ from: 30.day, to: 30.day + 1e-8.s });
sim.run(31.day);
h::same(counter.calls, 3 + 101);

// Closures share what they capture, but for a loop's variable.
let sim = simulation();
let cell = h::block(sim, 1, #{});
let gain = 1.K;
for weight in [1, 10] {
    sim.every(1.s, cell.each(|own| own.temperature += weight * gain));
}
sim.run(1.s);
gain = 2.K;
sim.run(2.s);
h::same(cell.temperature, 333.K);

// A task can be cancelled, and one that an `if` chooses is a value.
let sim = simulation();
let cell = h::block(sim, 1, #{});
let chosen = if gain > 0.K { cell.each(|own| own.temperature += 1.K) } else { cell.each(|own| own.temperature -= 1.K) };
let task = sim.every(1.s, chosen);
sim.at(2.s, || task.cancel());
sim.run(5.s);
h::same(cell.temperature, 302.K);
h::refused("sets nothing", || cell.each(|own| own.temperature + 1.K));

// A callback may run another simulation, and an engine may be a constant.
const LATE = h::block(sim, 1, #{ cooling: 0.5 / 1.s });
let late = LATE;
late.ambient = 0.K;
fn warmth() { global::LATE.temperature.max() }
let inner = simulation();
inner.state.seen = [];
sim.every(1.s, |now| { inner.run(now); inner.state.seen.push(warmth()); });
print("before");
sim.run(7.s);
let seen = inner.state.seen;
let reached = inner.time;
sim.run(9.s);
h::same(seen, [150, 75].K);
assert(reached == 7.s);
