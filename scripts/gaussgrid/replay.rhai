// Replays one of CP2K's .task files, and prints how far the results are from those that it holds.
//
// `error` is the largest of |ours − CP2K's| / max(1, |CP2K's|). With the exact method the run fails if that is above 1e-12 for
// the grid or the integrals, or 1e-8 for the forces or the virial. `relative` is the largest difference over CP2K's
// largest value, which means nothing where a result is zero by symmetry.
import "shared/replay" as replay;
let task = param("task", (), "A .task file, which may be gzipped; by default a small example");
let method = param("method", "exact", "Exact takes CP2K's points; fast adds the tails beyond them", #{ choices: ["exact", "fast"] });

let errors = replay::errors(task ?? "example.task", method);
print(errors);
write("errors.csv", errors);
for row in errors { report(`${row.result}_error`, row.error); }
if method == "exact" {
    assert((errors.error <= [1e-12, 1e-12, 1e-8, 1e-8]).all(), "the results differ from the file's");
    print("the results agree with the file's");
}
