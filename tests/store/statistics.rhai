// A field's statistics are taken where it is, and have the same bits as those of its copy.
let probe = simulation().add("probe");
probe.height = [-4, 1e15, 0.5, -1e15].m;
probe.rise();
let field = probe.height;
let taken = [field.sum(), field.mean(), field.min(), field.max(), field.sd(), field.rms()];
let copy = field.array();
assert(taken == [copy.sum(), copy.mean(), copy.min(), copy.max(), copy.sd(), copy.rms()]);
assert(taken[0] == 0.5.m && taken[2] == (1 - 1e15).m && taken[3] == (1 + 1e15).m);
