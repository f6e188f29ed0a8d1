// A matrix goes from a .npy file into a field on two index axes, and back, however the engine lays it out.
write("six.txt", "0\n0\n0\n0\n0\n0");
let probe = simulation().add("probe", #{ start: output("six.txt") });
write("given.npy", [[1, 2, 3], [4, 5, 6]]);

probe.by_rows = read(output("given.npy"), #{ units: "m" });
assert((probe.height == [1, 2, 3, 4, 5, 6].m).all());
probe.by_columns = read(output("given.npy"), #{ units: "m" });
assert((probe.height == [1, 4, 2, 5, 3, 6].m).all());

probe.rise();
write("by_rows.npy", probe.by_rows);
write("by_columns.npy", probe.by_columns);
assert((read(output("by_rows.npy")) == [[2, 5, 3], [6, 4, 7]]).all());
assert((read(output("by_columns.npy")) == [[2, 3, 4], [5, 6, 7]]).all());

let refusal = "";
try { probe.by_rows = read(output("given.npy")).transpose().m; } catch (error) { refusal = `${error}`; }
assert(refusal.contains("expected the shape [2, 3], found [3, 2]"), refusal);
