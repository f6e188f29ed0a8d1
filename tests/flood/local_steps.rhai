// large
// Local steps on a mesh graded 16 to 1 keep the ledger, and come close to global ones.
import "shared/helpers" as h;
let thorough = param("thorough", false);

let ground = h::terrain("triangles", 160, 24, 1.m);
let x = ground.nodes.x / 160.m;
ground.nodes = stack([(16 ** x - 1) / ln(16) * 160.m, (ground.nodes.y - 12.m) * 16 ** x]);
for scheme in ["muscl", "hll", "roe"] { for downstream in [0.5.m, 0.m] {
    let what = `${scheme}, ${downstream}`;
    if !thorough && what != "hll, 0 m" { continue; }
    let runs = [false, true].map(|is_local| {
        let run = h::make(#{ terrain: ground, scheme: scheme, local_steps: is_local, solutes: #{ dye: #{}, salt: #{} } });
        run.river.bed = |cell| 0.2.m * sin(cell.x / 20.m) * cos(cell.y / 15.m);
        run.river.level = |cell| if cell.x < 150.m || cell.x > 650.m { 2.m } else { downstream - 0.2.m };
        run.river.dye = |cell| if cell.x < 100.m { 1 } else { 0 };
        run.river.salt = 3;
        run.sim.run(90.s);
        run
    });
    let river = runs[1].river;
    h::sound(river, "f64", what);
    h::closes(river.balance("dye"), "f64", what);
    h::close(river.filter(|cell| cell.depth > 1.mm).salt.min(), 3, 1e-9, what);
    assert(river.dye.max() < 1 + 1e-9, what);
    let difference = h::l1(h::depths(river), h::depths(runs[0].river));
    assert(difference > 1e-5 && difference < 0.02, `${what}: ${difference}`);
} }
