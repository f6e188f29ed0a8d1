// Values move between the host and the device only when they must.
let probe = simulation().add("probe", #{ speed: 200.with_unit("cm/s") });
let bytes = if device() == "cuda" { 32 } else { 0 };
probe.rise();
probe.rise();
assert(memory_use().uploaded == bytes && memory_use().downloaded == 0);
assert((probe.height == [5, 6, 7, 8].m).all() && probe.height[0] == 5.m);
assert(memory_use().downloaded == bytes);
probe.rise();
assert(memory_use().uploaded == bytes);

// A write to part of a buffer keeps the rest, which only the device had.
probe.second = [0, 100].cm;
probe.height[0] = -1.m;
probe.rise();
assert((probe.height == [1, 2, 11, 3].m).all() && probe.second.sum() == 5.m && probe.second.shape == [2]);

// A refused change leaves the old value.
probe.speed = 10.m / 1.s;
try { probe.speed = 1.km / 1.s; } catch {}
probe.rise();
assert(probe.speed == 10.m / 1.s && probe.height.min() == 11.m);
