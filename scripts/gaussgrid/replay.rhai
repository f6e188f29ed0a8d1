// Replays one of CP2K's .task files, and prints how far the results are from those that it holds.
//
// `error` is the largest of |ours − CP2K's| / max(1, |CP2K's|), and `relative` the largest difference over CP2K's
// largest value.
import "shared/replay" as replay;
let task = param("task", (), "A .task file, which may be gzipped");
let mode = param("mode", "exact", "Exact takes CP2K's points; fast adds the tails beyond them", #{ choices: ["exact", "fast"] });
if task == () {
    throw "give a file with --set task=FILE; CP2K has some in src/grid/sample_tasks";
}
let errors = replay::errors(task, mode);
print(errors);
write("errors.csv", errors);
for row in errors { report(`${row.result}_error`, row.error); }
