// What is written reads back the same.
let t = table().with_column("x", [0.1, 1e-300, -3].nm).with_column("label", ["a,b", "say \"hi\"", "Å #1"])
    .with_column("n", [1, 2, 3]).with_column("flag", [true, false, true]);
for name in ["t.csv", "t.json", "sub/t.zarr"] {
    write(name, t);
    let back = table(read(output(name)));
    for column in t.columns() {
        assert((back[column] == t[column]).all(), `${column} in ${name}`);
    }
}

let map = random([3, 4, 5]).V.on_grid([0.1, 0.2, 0.3].nm, [1, 2, 3].angstrom);
write("map.npy", map);
write("map.zarr", map);
assert((read(output("map.npy"), #{ units: "V" }) == map).all());
assert((read(output("map.zarr")).map - map).max() == 0.V && (read(output("map.zarr")).map.spacing == map.spacing).all());
