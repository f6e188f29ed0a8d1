// Steps, operations, couplings and running statistics copy nothing between the host and the device.
let sim = simulation();
let blocks = [400, 300].map(|start| sim.add("heat", #{
    counts: [8, 8, 4], spacing: 1.m, diffusivity: 0.1.with_unit("m^2/s"), step: 1.s, cooling: 0.1 / 1.s, initial: start.K,
}));
sim.couple(blocks[0].temperature, blocks[1].ambient, #{ every: 5.s });
sim.every(2.s, blocks[0].each(|cell| cell.temperature += 1.K));
sim.running("max", blocks[1].temperature, #{ every: 10.s });
sim.run(10.s);
let before = memory_use();
sim.run(40.s);
let after = memory_use();
assert(after.uploaded == before.uploaded && after.downloaded == before.downloaded, `${before} became ${after}`);
// The counter does count.
blocks[1].temperature.fetch();
assert(memory_use().downloaded - after.downloaded == if device() == "cuda" { 8 * 256 } else { 0 });
