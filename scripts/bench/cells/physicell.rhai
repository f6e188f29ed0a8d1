// A million cells under PhysiCell's law, in double precision as there. The right mean speed is PhysiCell's own.
import "shared/timing" as timing;
import "shared/tissue" as tissue;
let quick = param("quick", false, "Take a thousand cells");
let parameters = #{ law: "physicell", cells: tissue::doubled(if quick { 10 } else { 100 }) };
let found = timing::steps(parameters);
let speed = simulation().add("cells", parameters).mean(|cell| norm(cell.force)).value("um/min");
report("physicell, a million cells", #{
    seconds: found.seconds, target_seconds: if device() == "cpu" && !quick { 8e-3 }, bytes: found.bytes,
    work: timing::work(parameters.cells.len, 26.5 / 16, "f64"),
    correct: abs(speed / if quick { 0.864918295561 } else { 0.934296784309 } - 1) < 1e-10,
});
