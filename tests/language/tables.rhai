let t = table(#{ resid: [2, 1, 2, 3], name: ["N", "CA", "C", "N"], charge: [0.5, -1, 0.25, 2].e });
assert(t.len() == 4 && t[1].name == "CA" && t.charge[3] == 2.e && "name" in t && t.columns() == ["charge", "name", "resid"]);
assert(t.filter(t.name == "N").charge.sum() == 2.5.e && t[t.charge < 0.e].len == 1);
assert((t.sorted("charge").resid == [1, 2, 2, 3]).all() && t.sorted(["resid", "name"], #{ descending: true })[1].name == "N");

let residues = t.group("resid", #{ charge: "sum", atoms: "count", name: "first" });
assert((residues.resid == [2, 1, 3]).all() && (residues.charge == [0.75, -1, 2].e).all() && (residues.atoms == [2, 1, 1]).all());
let joined = t.join([#{ name: "N", mass: 14.Da }, #{ name: "C", mass: 12.Da }], "name");
assert((joined.mass == [14, 12, 14].Da).all() && (joined.resid == [2, 2, 3]).all());

t.charge[0] = 1.e;
t.flag = true;
t = t.with_column("force", zeros([4, 3]).N).rename("name", "label");
assert(t.charge.sum() == 2.25.e && t.flag.all() && "force_z" in t && concat(t, t).label[5] == "CA");
let rows = 0;
for row in t { rows += row.resid; }
assert(rows == 8);
