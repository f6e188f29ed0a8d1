/// The functions that Consort gives to scripts. The first argument may also stand before a dot.
module static;

// Parameters, files and results

/// A parameter's value from `--set`, or else its default. Options: like, choices, resumable.
fn param(name: String, default: ?, help: String, options: Map) -> ?;
fn param(name: String, default: ?, help: String) -> ?;
fn param(name: String, default: ?) -> ?;
/// Reads a file by its extension. Options: format, units, part, component.
fn read(path: String, options: Map) -> ?;
fn read(path: String) -> ?;
/// Writes a file in the run folder. Options: cell for XYZ, atoms for a cube.
fn write(name: String, value: ?, options: Map);
fn write(name: String, value: ?);
/// The path of a file that this run wrote.
fn output(name: String) -> String;
/// Keeps a result, and shows it in the report.
fn report(name: String, value: ?);
/// Adds a curve to the report, from x and y, a table, a series or a recording. Options: label, x_label, style, log_x, log_y.
fn plot(title: String, x: ?, y: ?, options: Map);
fn plot(title: String, x: ?, y: ?);
fn plot(title: String, data: ?);
/// Adds contour lines to the report. Options: normal, at, levels, scale, atoms.
fn contour(title: String, field: ?, options: Map);
fn contour(title: String, field: ?);
/// A value as text, to so many significant digits.
fn digits(value: ?, count: int) -> String;
/// Shows a loop's progress; 1 ends it.
fn progress(task: String, fraction: float);
/// Warns, on the terminal and in the report.
fn warn(text: ?);
/// Fails the run unless the condition holds.
fn assert(condition: bool, text: ?);
fn assert(condition: bool);
/// Refuses to run without such a plugin.
fn require_plugin(name: String, versions: String);
fn require_plugin(name: String);
/// "cpu" or "cuda".
fn device() -> String;
/// The number of ranks.
fn ranks() -> int;
/// The time since the script began.
fn wall_time() -> Quantity;
/// Engines' peak bytes, and those copied.
fn memory_use() -> Map;

// Units

/// Bare numbers with a unit, such as "um^2/s".
fn with_unit(value: ?, unit: String) -> ?;
/// The same in another unit. kT needs the temperature.
fn to(value: ?, unit: String, temperature: Quantity) -> ?;
fn to(value: ?, unit: String) -> ?;
/// The bare numbers, in that unit.
fn value(value: ?, unit: String, temperature: Quantity) -> ?;
fn value(value: ?, unit: String) -> ?;
/// 1/(4πε₀).
fn coulomb_constant() -> Quantity;

// Arrays

/// An array from a list, or a copy of a field.
fn array(values: ?) -> NdArray;
/// An array of zeros.
fn zeros(shape: ?) -> NdArray;
/// The whole numbers from 0 to count − 1.
fn arange(count: int) -> NdArray;
/// Even steps from the first to the last.
fn linspace(first: ?, last: ?, count: int) -> NdArray;
/// Uniform in [0, 1).
fn random(shape: ?, seed: int) -> NdArray;
fn random(shape: ?) -> NdArray;
fn random() -> float;
/// Normal, with a mean of 0 and a deviation of 1.
fn normal(shape: ?, seed: int) -> NdArray;
fn normal(shape: ?) -> NdArray;
fn normal() -> float;
/// The rows of an array or a table.
fn len(values: ?) -> int;
/// The same values in another shape.
fn reshape(values: ?, shape: ?) -> NdArray;
/// The same values along one axis.
fn flatten(values: ?) -> NdArray;
/// With its axes in reverse order.
fn transpose(values: ?) -> NdArray;
/// An array in order, or a table by some columns. Options: descending.
fn sorted(table: Table, names: ?, options: Map) -> Table;
fn sorted(table: Table, names: ?) -> Table;
fn sorted(values: ?) -> ?;
/// The rows of one array, table or list, and then the other's.
fn concat(first: ?, second: ?) -> ?;
/// Arrays side by side, along a new last axis.
fn stack(arrays: Array) -> NdArray;
/// An array's rows as a list.
fn to_list(values: ?) -> Array;
/// Values by a mask.
fn select(mask: ?, yes: ?, no: ?) -> ?;
/// Whether any is true.
fn any(mask: ?) -> bool;
/// Whether all are true.
fn all(mask: ?) -> bool;
/// What `in` calls: whether a list has values, a table a column, an engine a field, or a region positions.
fn contains(whole: ?, part: ?) -> ?;

// Maths, on numbers and on every value of an array

/// The size.
fn abs(x: ?) -> ?;
/// −1, 0 or 1.
fn sign(x: ?) -> ?;
/// The square root.
fn sqrt(x: ?) -> ?;
/// The cube root.
fn cbrt(x: ?) -> ?;
/// Rounded down.
fn floor(x: ?) -> ?;
/// Rounded up.
fn ceil(x: ?) -> ?;
/// Rounded to the nearest.
fn round(x: ?, decimals: int) -> ?;
fn round(x: ?) -> ?;
/// eˣ.
fn exp(x: ?) -> ?;
/// The natural logarithm.
fn ln(x: ?) -> ?;
/// The logarithm to base ten.
fn log10(x: ?) -> ?;
/// The sine.
fn sin(angle: ?) -> ?;
/// The cosine.
fn cos(angle: ?) -> ?;
/// The tangent.
fn tan(angle: ?) -> ?;
/// The inverse sine.
fn asin(x: ?) -> ?;
/// The inverse cosine.
fn acos(x: ?) -> ?;
/// The inverse tangent.
fn atan(x: ?) -> ?;
/// The angle of the point (x, y).
fn atan2(y: ?, x: ?) -> ?;
/// The hyperbolic sine.
fn sinh(x: ?) -> ?;
/// The hyperbolic cosine.
fn cosh(x: ?) -> ?;
/// The hyperbolic tangent.
fn tanh(x: ?) -> ?;
/// √(x² + y²).
fn hypot(x: ?, y: ?) -> ?;
/// Held between two bounds.
fn clamp(x: ?, low: ?, high: ?) -> ?;
/// Whether it is neither infinite nor NaN.
fn is_finite(x: ?) -> ?;
/// Lengths, along the last axis.
fn norm(vectors: ?) -> ?;
/// Scalar products, along the last axis.
fn dot(a: ?, b: ?) -> ?;
/// Vector products.
fn cross(a: ?, b: ?) -> ?;

// Reductions, of an array or a field, or of a closure over elements

/// The sum, in fixed point.
fn sum(elements: Engine, closure: FnPtr) -> ?;
fn sum(values: ?) -> ?;
/// The mean.
fn mean(elements: Engine, closure: FnPtr) -> ?;
fn mean(values: ?) -> ?;
/// The least; or of two values or arrays, the lesser.
fn min(first: ?, second: ?) -> ?;
fn min(values: ?) -> ?;
/// The greatest; or of two values or arrays, the greater.
fn max(first: ?, second: ?) -> ?;
fn max(values: ?) -> ?;
/// The standard deviation, with n − 1.
fn sd(elements: Engine, closure: FnPtr) -> ?;
fn sd(values: ?) -> ?;
/// The root mean square.
fn rms(elements: Engine, closure: FnPtr) -> ?;
fn rms(values: ?) -> ?;
/// The flat index of the least.
fn argmin(values: ?) -> int;
/// The flat index of the greatest.
fn argmax(values: ?) -> int;
/// A reduction such as "sum", along one axis.
fn along(values: ?, axis: int, how: String) -> NdArray;
/// The sum times each element's volume or area.
fn integral(elements: Engine, closure: FnPtr) -> ?;
fn integral(field: Field) -> ?;
/// How many elements there are, or for how many a closure is true.
fn count(elements: Engine, test: FnPtr) -> int;
fn count(elements: ?) -> int;
/// A table of bins and their counts. Options: from, to.
fn histogram(field: ?, bins: int, options: Map) -> Table;
fn histogram(field: ?, bins: int) -> Table;

// Maps on grids

/// An array of three axes as a map, or of two as a flat one.
fn on_grid(values: ?, origin: ?, spacing: ?) -> NdArray;
/// Where each value lies.
fn positions(map: ?) -> NdArray;
/// A table of the mean in each plane across "x", "y" or "z".
fn profile(map: ?, axis: String) -> Table;
/// A table of the mean in each shell.
fn radial_profile(map: ?, centre: ?, width: Quantity) -> Table;
/// A table of positions and values.
fn to_table(map: ?, name: String) -> Table;

// Tables

/// A table from columns, rows, positions, a series or a recording; or an engine's elements, with the fields named.
fn table(elements: Engine, names: Array) -> Table;
fn table(from: ?) -> Table;
fn table() -> Table;
/// The columns' names.
fn columns(table: Table) -> Array;
/// With a column added or replaced.
fn with_column(table: Table, name: String, values: ?) -> Table;
/// With only some columns.
fn select(table: Table, names: ?) -> Table;
/// With a column under another name.
fn rename(table: Table, old: String, name: String) -> Table;
/// The rows of a mask; or, of an engine or a field, a live selection by a closure.
fn filter(from: ?, test: ?) -> ?;
/// A row for each value of the keys, with columns reduced as in #{ charge: "sum" }.
fn group(table: Table, keys: ?, how: Map) -> Table;
/// Each pair of rows whose keys are equal.
fn join(table: Table, other: Table, keys: ?) -> Table;

// Molecules

/// The atoms that a selection's text picks.
fn where(atoms: Table, selection: String) -> Table;
/// The same as a mask.
fn matching(atoms: Table, selection: String) -> NdArray;
/// With charges from a column, or from another table.
fn with_charges(atoms: Table, source: ?) -> Table;
/// Three row vectors, from three lengths, six parameters or nine components.
fn cell_vectors(cell: ?) -> NdArray;
/// Each atom at the image nearest to what it is bonded to.
fn make_whole(positions: ?, atoms: Table, cell: ?) -> NdArray;
/// Positions moved rigidly onto a reference.
fn fit(positions: ?, reference: ?, mask: NdArray) -> NdArray;
fn fit(positions: ?, reference: ?) -> NdArray;
/// The root mean square distance, without fitting.
fn rmsd(a: ?, b: ?) -> Quantity;
/// Some of a trajectory's frames. Options: first, last, stride.
fn frames(trajectory: Trajectory, options: Map) -> Trajectory;
fn frames(trajectory: Trajectory) -> Trajectory;
/// Starts a DCD file in the run folder.
fn trajectory_writer(name: String) -> Writer;
/// Ends that file.
fn close(writer: Writer);

// Regions

/// All within a radius.
fn ball(centre: ?, radius: Quantity) -> Region;
/// All between two corners.
fn box(low: ?, high: ?) -> Region;
/// All within a radius of a line's stretch.
fn cylinder(from: ?, to: ?, radius: Quantity) -> Region;
/// The side that the normal points away from.
fn half_space(point: ?, normal: ?) -> Region;
/// The inside of some corners in x and y.
fn polygon(corners: ?) -> Region;
/// Where a map has one of some values.
fn labelled(map: NdArray, labels: ?) -> Region;
/// A table of a lattice's points in a region. Options: packing.
fn fill(region: Region, spacing: Quantity, options: Map) -> Table;
fn fill(region: Region, spacing: Quantity) -> Table;

// Engines, elements and fields

/// Adds an engine to a simulation, by its kind; rows to points; or a frame, perhaps with its cell, to a trajectory's writer.
fn add(sim: Simulation, kind: String, parameters: Map, name: String) -> Engine;
fn add(sim: Simulation, kind: String, parameters: Map) -> Engine;
fn add(to: ?, what: ?) -> ?;
/// A grid for the script's own fields, or the same as a field's. Options: counts, spacing, origin, periodic, centring.
fn grid(sim: Simulation, options: ?, name: String) -> Engine;
fn grid(sim: Simulation, options: ?) -> Engine;
/// Points for the script's own fields, from a table or positions.
fn points(sim: Simulation, from: ?, name: String) -> Engine;
fn points(sim: Simulation, from: ?) -> Engine;
/// A mesh for the script's own fields.
fn mesh(sim: Simulation, nodes: ?, cells: ?, name: String) -> Engine;
fn mesh(sim: Simulation, nodes: ?, cells: ?) -> Engine;
/// A new field, whose first value gives its unit and kind. Options: precision, extensive.
fn add_field(elements: Engine, name: String, start: ?, options: Map) -> Field;
fn add_field(elements: Engine, name: String, start: ?) -> Field;
/// Compiles a closure over elements. As a statement it runs at once, and as a value it is an operation.
fn each(elements: Engine, closure: FnPtr) -> Operation;
/// A live field from a closure of each element, or of each value.
fn map(from: ?, closure: FnPtr) -> Field;
/// A live selection by a region.
fn within(from: ?, region: Region) -> ?;
/// The elements of one support.
fn on(elements: Engine, support: String) -> Engine;
/// Sets a field of the selected elements.
fn set(elements: Engine, field: String, value: ?);
/// Removes the script's own points, and gives how many.
fn remove(points: Engine, test: FnPtr) -> int;
fn remove(selection: Engine) -> int;
/// The names of its fields.
fn fields(elements: Engine) -> Array;
/// Its name.
fn name(elements: Engine) -> String;
/// Its fixed step, or ().
fn time_step(engine: Engine) -> ?;
/// Brings a field up to date, and waits.
fn compute(field: Field);
/// The same, and brings it to the CPU.
fn fetch(field: Field);
/// A live field on other elements. Options: mapping, weights, gradient, outside, frame, extensive.
fn onto(field: Field, elements: ?, options: Map) -> Field;
fn onto(field: Field, elements: ?) -> Field;

// Time

/// A clock with no engines yet. Options: name, start.
fn simulation(options: Map) -> Simulation;
fn simulation() -> Simulation;
/// Runs a simulation to a time, or an operation once.
fn run(sim: Simulation, until: ?);
fn run(operation: Operation);
/// From a callback, ends the run.
fn stop(sim: Simulation);
/// An operation or a callback in each period. Options: from, to.
fn every(sim: Simulation, period: Quantity, action: ?, options: Map) -> Task;
fn every(sim: Simulation, period: Quantity, action: ?) -> Task;
/// An action at some times; or the value of a field at positions, or of a series or a recording at a time.
fn at(sim: Simulation, times: ?, action: ?) -> Task;
fn at(values: ?, place: ?) -> ?;
/// An action whenever a condition has become true. Options: from, to, once.
fn when(sim: Simulation, period: Quantity, condition: FnPtr, action: ?, options: Map) -> Task;
fn when(sim: Simulation, period: Quantity, condition: FnPtr, action: ?) -> Task;
/// Ends a task.
fn cancel(task: Task);
/// Checks all state for NaN in each period.
fn watch(sim: Simulation, period: Quantity);
/// The times of dates, by the simulation's calendar.
fn time_of(sim: Simulation, dates: ?) -> ?;
/// A value in time, from times and values, a table or a recording. Options: between, repeat, every, time, value.
fn series(times: ?, values: ?, options: Map) -> Series;
fn series(first: ?, second: ?) -> Series;
fn series(from: ?) -> Series;
/// Records a field, or what a callback gives. Options: every, from, to, at, format, precision, name, over.
fn record(sim: Simulation, name: String, what: ?, options: Map) -> Recording;
fn record(sim: Simulation, field: Field, options: Map) -> Recording;
/// Records a field at some points, with the options of `record`.
fn probe(sim: Simulation, name: String, field: Field, points: ?, options: Map) -> Recording;
fn probe(sim: Simulation, field: Field, points: ?, options: Map) -> Recording;
/// A field's "mean", "min" or "max" over time. Options: every, from, to, window, name.
fn running(sim: Simulation, statistic: String, field: Field, options: Map) -> Field;
/// The whole state, in memory.
fn snapshot(sim: Simulation) -> Snapshot;
/// Goes back to it.
fn restore(sim: Simulation, snapshot: Snapshot);
/// What a closure gives, after which the simulation is as it was.
fn trial(sim: Simulation, closure: FnPtr) -> ?;
/// Writes checkpoints by simulated time. Options: every, from, to, at, keep.
fn checkpoint(sim: Simulation, options: Map);
/// Takes the state of another run's folder or checkpoint.
fn start_from(sim: Simulation, path: String);

// Couplings

/// Makes a field feed another. Options: mapping, weights, gradient, outside, frame, every, interpolate, integrate, substep, debit, granted, max_leak.
fn couple(sim: Simulation, source: Field, target: Field, options: Map);
fn couple(sim: Simulation, source: Field, target: Field);
/// Makes engines take turns. Options: every, scheme, iterate, tolerance, max_iterations, relaxation.
fn split(sim: Simulation, members: Array, options: Map);
/// What each coupling of amounts has requested, been granted and leaked.
fn ledger(sim: Simulation) -> Array;
