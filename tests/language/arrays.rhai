let a = [1, 2, 3, 4].nm;
assert(a.len == 4 && a[0] == 1.nm && a[-1] == 4.nm && a[1..3].sum() == 5.nm && a[[3, 0]][0] == 4.nm);
assert(a[a > 25.angstrom].mean() == 3.5.nm && ((a > 1.nm) & !(a == 4.nm)).sum() == 2);
assert(a.min() == 1.nm && a.argmax() == 3 && abs(a.sd() - sqrt(5 / 3).nm) < 1e-15.nm && a.rms() == sqrt(7.5).nm);
assert((a * a).unit == "nm^2" && (a + 10.angstrom)[0] == 2.nm && (2 / a)[1] == 1 / 1.nm);

// A copy is its own.
let b = a;
b[0] = 5.angstrom;
b[b > 3.nm] = 0.nm;
assert(a[0] == 1.nm && (b == [0.5, 2, 3, 0].nm).all());

let m = arange(6).reshape([2, 3]);
assert(m.shape == [2, 3] && m[1][2] == 5 && m.transpose()[2][1] == 5 && (m.z == [2, 5]).all());
assert(((m + [10, 20, 30])[1] == [13, 24, 35]).all() && (m.along(0, "sum") == [3, 5, 7]).all());
m[1][0] = 0.5;
m.y = 9;
assert((m.flatten() == [0, 9, 2, 0.5, 9, 5]).all() && m[m > 5].len == 2);
assert((stack([[3, 0], [4, 2]]).norm() == [5, 2]).all() && norm([3, 4].m) == 5.m);
assert((select(a > 2.nm, a, 0.nm) == [0, 0, 3, 4].nm).all() && (linspace(0.m, 1.m, 3) == [0, 50, 100].cm).all());
assert((sorted([3, 1, 2]) == [1, 2, 3]).all() && concat(a, [1].m)[4] == 1e9.nm);
let seen = 0.nm;
for value in a { seen += value; }
assert(seen == 10.nm);

let map = arange(24).reshape([2, 3, 4]).on_grid([1, 2, 3].nm, 5.angstrom);
assert(((2 * map).positions()[1][2][3] == [1.5, 3, 4.5].nm).all());

let rows = zeros([2, 2]);
rows[[0, 1]] = [[1], [2]];
assert((rows.flatten() == [1, 1, 2, 2]).all() && (arange(5)[-2..] == [3, 4]).all() && arange(5)[1..-1].len == 3);
assert((arange(4) in [1, 3]).sum() == 2);
