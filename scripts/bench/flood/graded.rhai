// Local steps against global ones, for a dam break on triangles whose sides grow evenly from 1 to 16 m along the flow.
import "shared/dam" as dam;
let quick = param("quick", false, "Take 20,000 triangles");
let n = if quick { 100 } else if device() == "cuda" { 1440 } else { 400 };
let mesh = dam::mesh(n);
let growth = 16 ** (mesh.nodes.x / n.m);
mesh.nodes = stack([(growth - 1) / ln(16) * n.m, (mesh.nodes.y - (n / 2).m) * growth]);

let runs = [false, true].map(|is_local| {
    let sim = simulation();
    let river = sim.add("flood", #{ terrain: mesh, local_steps: is_local });
    river.level = |cell| if cell.x < (n / 4).m { 4.m } else { 3.m };
    sim.run(1.us);
    let began = wall_time();
    sim.run(30.s);
    #{ seconds: (wall_time() - began).value("s"), depths: river.depth.array(), balance: river.balance(), bytes: river.summary().bytes, steps: river.summary().steps }
});
let is_right = abs(runs[1].balance.error / runs[1].balance.start) < 1e-12 && abs(runs[1].depths - runs[0].depths).mean() < 1.mm;
let name = `${2 * n * n} graded triangles`;
report(`${name}, global steps`, #{ seconds: runs[0].seconds, bytes: runs[0].bytes, work: #{ bytes: 220 * 2 * n * n * runs[0].steps }, correct: is_right });
report(`${name}, local steps`, #{ seconds: runs[1].seconds, target_seconds: if !quick { runs[0].seconds / 2 }, bytes: runs[1].bytes, correct: is_right });
