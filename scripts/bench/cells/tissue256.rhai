// 16.8 million cells under `cortex`, with BioDynaMo's cutoff. The CPU has only the quick case.
import "shared/timing" as timing;
import "shared/tissue" as tissue;
let quick = param("quick", false, "Take a thousand cells");
if !quick && device() != "cuda" { print("left out: at full size it needs a GPU"); return; }
let usual = #{ cells: tissue::cells(if quick { 10 } else { 256 }), precision: "f32" };
if quick {
    report("tissue(10), contact, f32", timing::tissue_case(10, usual, 2.46670968, ()));
} else {
    report("tissue(256), f32", timing::tissue_case(256, usual + #{ cutoff: 10.um }, 1.669938, 0.9e-3));
    report("tissue(256), contact, f32", timing::tissue_case(256, usual, 1.505329, ()));
    report("tissue(256), f64", timing::tissue_case(256, usual + #{ precision: "f64", cutoff: 10.um }, 1.669938, 2.2e-3));
}
