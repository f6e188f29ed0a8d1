// slow when emulated
// PhysiCell's own files. The right values were counted in them by other programs.
import "shared/helpers" as h;
let reference = param("reference", false);
let data = param("data", "") + "/cells";

let short = h::make(reference, #{ physicell_cells: `${data}/physicell_v2_short_rows.csv`, dimensions: 2 });
h::same(short.table().group("type", #{ cells: "count" }).sorted("cells").cells, [150, 150, 1000]);
h::same(short.position[0], [172.16107179111276, 247.5271724566802, 0].um);
h::close(short.volume, 2494.with_unit("um^3"), 1e-12);
h::same(short.GFP.max(), 0);

let skipping = h::make(reference, #{ physicell_cells: `${data}/physicell_v2_skip.csv`, defaults: #{ death_rate: 1 / 1.min } });
h::same(skipping.death_rate[0..3], [9e9, 1, 0].with_unit("1/min"));
h::same(skipping.attack_duration[4], 5);
let old = h::make(reference, #{ physicell_cells: `${data}/physicell_v1_crlf.csv` });
h::same([old.position[1].y / 1.um, old.type[0], old.type[1]], [350, 0, 1]);

let snapshot = h::make(reference, #{ physicell_snapshot: `${data}/physicell_snapshot/output00000024.xml` });
h::same([snapshot.count(|cell| cell.type == "default"), snapshot.count(|cell| cell.type == "blood_cells"), snapshot.dead.sum()], [17, 136, 5]);
h::near(snapshot.volume.sum(), 521262.195856.with_unit("um^3"), 1e-6.with_unit("um^3"));
h::near(snapshot.filter(|cell| cell.id == 210).position.x, 268.33539.um, 1e-5.um);
h::same(snapshot.oxygen.spacing, [30, 20, 10].um);
h::near([snapshot.oxygen.mean(), snapshot.water.mean()], [18390.235394, 991.500065], 1e-6);

let names = ["oxygen", "apoptotic_debris", "necrotic_debris", "pro_inflammatory_factor", "anti_inflammatory_factor"];
let substances = #{};
for name in names { substances[name] = #{ diffusivity: 1000.with_unit("um^2/min"), initial: if name == "oxygen" { 21.5 } else { 0.0 } }; }
let model = #{
    physicell_cells: `${data}/physicell_v2_short_rows.csv`, physicell_rules: `${data}/physicell_rules.csv`, dimensions: 2,
    low: -500.um, high: 500.um, substances: substances,
    types: ["malignant epithelial cell", "M0 macrophage", "M1 macrophage", "M2 macrophage", "effector T cell", "exhausted T cell"],
};
h::refused("physicell_rules.csv:14: the behaviour `phagocytose apoptotic cell`", || h::make(reference, model));
h::refused("the behaviour `attack malignant epithelial cell`", || h::make(reference, model));
let sim = simulation();
let tumour = h::add(sim, reference, model + #{ skip_unsupported: true });
let pressure = tumour.pressure.array();
sim.run(0.1.min);
let is_tumour = tumour.type[0..1300] == 0;
h::close(tumour.division_rate[0..1300][is_tumour], 0.003333 / 2 / (1 + pressure[is_tumour] ** 4) / 1.min, 1e-9);
