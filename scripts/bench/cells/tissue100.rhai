// A million cells under `cortex`, and what a giant, an outlier, shuffled input and a still tissue do to that.
import "shared/timing" as timing;
import "shared/tissue" as tissue;
let quick = param("quick", false, "Take a thousand cells");
let n = if quick { 10 } else { 100 };
let has_targets = device() == "cuda" && !quick;
let right = if quick { 2.46670968 } else { 1.732487 };
let cells = tissue::cells(n);
let usual = #{ cells: cells, precision: "f32", cutoff: if quick { "contact" } else { 10.um } };

let plain = timing::tissue_case(n, usual, right, if has_targets { 0.07e-3 });
report("tissue(100), f32", plain);
let limit = if has_targets { 1.5 * plain.seconds };

let shuffled = cells[(arange(n ** 3) * (2654435761 % n ** 3)) % n ** 3];
report("tissue(100), shuffled", timing::tissue_case(n, usual + #{ cells: shuffled }, right, limit));

let with_one = |place, diameter| concat(cells, table([#{ id: n ** 3, x: place, y: place, z: place, diameter: diameter }]));
// Open bounds let the outlier stay. The walls hold too few cells to change the work.
let open = tissue::settings(n) + usual + #{ bounds: "open" };
let alone = timing::steps(open);
let found = timing::steps(open + #{ cells: with_one.call(1e6.um, 9.um) });
report("tissue(100), with an outlier", #{
    seconds: found.seconds, target_seconds: limit, bytes: found.bytes, correct: (found.moved[0..n ** 3] == alone.moved).all(),
});

// It lies over the cells in the middle. Those far from it move as they do without it.
let far = cells.x < (2 * n).um;
let undisturbed = |found, without| quick || abs(found.moved[0..n ** 3][far].mean() / without.moved[far].mean() - 1) < 1e-4;
let found = timing::steps(open + #{ cells: with_one.call((4 * n).um, (2 * n).um) });
report("tissue(100), with a giant", #{ seconds: found.seconds, target_seconds: limit, bytes: found.bytes, correct: undisturbed.call(found, alone) });

// With no cutoff it reaches 100 µm, and it has made room for itself.
let contact = open + #{ cutoff: "contact" };
let without = timing::steps(contact);
let beside = with_one.call((4 * n).um, (2 * n).um);
let is_clear = (norm(stack([beside.x, beside.y, beside.z]) - (4 * n).um) > (n + 4).um) | (beside.id == n ** 3);
let found = timing::steps(contact + #{ cells: beside.filter(is_clear) });
report("tissue(100), contact, a giant in a hollow", #{
    seconds: found.seconds, target_seconds: if has_targets { 1.5 * without.seconds }, bytes: found.bytes,
    correct: quick || abs(found.moved[beside.filter(is_clear).x < (2 * n).um].mean() / without.moved[far].mean() - 1) < 1e-4,
});

let is_free = cells.z < (0.8 * n).um;
let still = tissue::settings(n) + usual + #{ cells: cells.with_column("movable", is_free) };
let found = timing::steps(still);
report("tissue(100), 90% still", #{
    seconds: found.seconds, bytes: found.bytes, correct: (found.moved == timing::steps(still + #{ skip_static: false }).moved).all(),
});
