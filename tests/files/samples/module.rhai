// What a script is made of.
fn twice(x) { 2 * x }
let sim = simulation();
let grid = sim.grid(#{ counts: [3, 2, 1], spacing: 1.5.mm });
grid.add_field("a", 0.K);
grid.each(|own| {
    let sum = 0;
    for n in 0..3 { sum += twice(n) * own.index.x; }
    if own.x > 2.mm { own.a = sum * 1.K; } else { own.a = own.neighbour(1, 0, 0).a - (0.5 ** 2).K; }
});
let rows = table(#{ x: arange(4).nm, name: ["é", "b", "b", `c${twice(1)}`] }).group("name", #{ x: "sum" });
export const result = [grid.a.sum(), rows.x[-1], linspace(0, 1, 5)[1..3].mean()];
