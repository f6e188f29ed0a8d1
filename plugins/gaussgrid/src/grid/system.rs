//! All that decides the tasks, apart from where the atoms are.

use std::array::from_fn;
use std::f64::consts::PI;

use consort_sdk::{Error, Given, Host, Result, rounded};

use super::levels::{self, Shape};
use super::operator::Operator;
use super::params::{GridParams, Local, Method, TaskTable};
use crate::basis::{Kind, Primitive};
use crate::cell::{Cell, Vector, dot};
use crate::files::task::TaskFile;
use crate::files::{self};
use crate::polynomial::{Polynomial, of_degree};
use crate::potentials::Mesh;

/// Few valence bases have an exponent above this, and few others lack one.
const CORE_EXPONENT: f64 = 100.0;

/// A task that a script or a file gives.
#[derive(Clone, Copy)]
pub struct Supplied {
    pub atoms: [usize; 2],
    /// Among those of each atom's kind.
    pub primitives: [usize; 2],
    pub image: [i32; 3],
    pub level: usize,
    pub radius: f64,
    pub mask: u32,
}

/// What a script may change.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub cell: Cell,
    pub operator: Operator,
    pub exact: bool,
    pub tensor_cores: bool,
}

pub struct System {
    pub kinds: Vec<Kind>,
    pub kind_of: Vec<usize>,
    /// Each atom's first row in the matrices, and then their size.
    pub first_function: Vec<usize>,
    pub symmetric: bool,
    pub shapes: Vec<Shape>,
    /// In rydberg.
    cutoffs: [f64; 2],
    pub eps: f64,
    /// Whether products that are too tight for the finest grid are taken in closed form.
    all_electron: bool,
    pub supplied: Option<Vec<Supplied>>,
    /// With this, the results follow the file's conventions: no volume in the integrals, and its scale on the grid.
    pub file: Option<TaskFile>,
    pub settings: Settings,
}

fn missing(name: &str) -> Error {
    Error::input(format!("`{name}` is missing"))
        .help("give `atoms`, `cell`, `basis_file` and `basis`, or `task_file`")
}

impl Settings {
    pub fn new(params: &GridParams, file: Option<&TaskFile>) -> Result<Self> {
        let cell = match (file, &params.cell) {
            (Some(_), Some(_)) => Err(Error::input("a task file has its own cell").help("leave `cell` out")),
            (Some(file), None) => {
                Cell::new(from_fn(|k| file.steps[k].map(|step| step * file.full[k] as f64)))
            }
            (None, cell) => Cell::from_array(cell.as_ref().ok_or_else(|| missing("cell"))?),
        };
        let operator = Operator::new(&params.operator, file.map_or(100, |file| file.func))?;
        if params.symmetric && file.is_none() && !operator.is_symmetric() {
            return Err(Error::input(format!(
                "the operator {} tells the two functions apart",
                operator.name
            ))
            .help("make the engine with `symmetric: false`, so that it keeps both halves of the matrix")
            .parameter("operator"));
        }
        if params.charges.is_some()
            && (!operator.is_density() || file.is_some() || params.tasks.is_some() || params.local.is_some())
        {
            return Err(Error::input(
                "`charges` needs the operator density, and does not go with `tasks`, `task_file` or `local`",
            )
            .parameter("charges"));
        }
        let cell = cell.map_err(|error| error.parameter("cell"))?;
        Ok(Self { cell, operator, exact: params.method == Method::Exact, tensor_cores: params.tensor_cores })
    }
}

impl System {
    /// The system, and its atoms' places.
    pub fn new(host: &Host, params: &GridParams) -> Result<(Self, Vec<Vector>)> {
        if let Some(path) = &params.task_file {
            let lists = params.counts.is_some()
                || params.local.is_some()
                || params.tasks.is_some()
                || params.all_electron == Some(true);
            if params.atoms.is_some() || params.basis_file.is_some() || params.levels.is_some() || lists {
                return Err(Error::input("a task file has its own atoms, basis, grid and task")
                    .help("leave those out"));
            }
            let file = files::task::read(&path.0, &host.read_text(path)?)?;
            return Self::from_task(params, file).map_err(|error| error.within(&path.0));
        }
        let atoms = &params.atoms.as_ref().ok_or_else(|| missing("atoms"))?.0;
        if atoms.x.is_empty() {
            return Err(Error::input("`atoms` has no rows").parameter("atoms"));
        }
        let path = params.basis_file.as_ref().ok_or_else(|| missing("basis_file"))?;
        let (settings, text) = (Settings::new(params, None)?, host.read_text(path)?);
        let (mut elements, mut kinds, mut kind_of) = (Vec::new(), Vec::new(), Vec::new());
        for element in &atoms.element {
            if !elements.contains(&element) {
                let sets = name_for("basis", &params.basis, element)
                    .and_then(|name| files::basis::read(&path.0, &text, element, name))
                    .map_err(|error| error.parameter("basis"))?;
                kinds.push(Kind::new(&sets, params.order, params.eps));
                elements.push(element);
            }
            kind_of.extend(elements.iter().position(|own| *own == element));
        }
        let shapes = levels::shapes(params, &settings.cell)?;
        let mut system = Self::assemble(params, settings, kinds, kind_of, shapes);
        let supplied = params.tasks.as_ref().map(|table| system.supplied_in(&table.0));
        system.supplied = supplied.transpose().map_err(|error| error.parameter("tasks"))?;
        let has_core = system.exponents().any(|exponent| exponent > CORE_EXPONENT);
        let is_plain = system.supplied.is_none() && system.shapes[0].is_whole();
        system.all_electron = params.all_electron.unwrap_or(has_core && is_plain);
        if system.all_electron && !is_plain {
            return Err(
                Error::input("`all_electron` does not go with `tasks` or `local`").parameter("all_electron")
            );
        }
        Ok((system, (0..atoms.x.len()).map(|atom| [atoms.x[atom], atoms.y[atom], atoms.z[atom]]).collect()))
    }

    fn assemble(
        params: &GridParams,
        settings: Settings,
        kinds: Vec<Kind>,
        kind_of: Vec<usize>,
        shapes: Vec<Shape>,
    ) -> Self {
        let mut first_function = vec![0];
        for (atom, &kind) in kind_of.iter().enumerate() {
            first_function.push(first_function[atom] + kinds[kind].functions);
        }
        let (cutoffs, symmetric, eps) = ([params.cutoff, params.rel_cutoff], params.symmetric, params.eps);
        Self {
            kinds,
            kind_of,
            first_function,
            symmetric,
            shapes,
            cutoffs,
            eps,
            all_electron: false,
            supplied: None,
            file: None,
            settings,
        }
    }

    fn from_task(params: &GridParams, file: TaskFile) -> Result<(Self, Vec<Vector>)> {
        let kinds = file.sides.iter().map(|side| {
            let functions = (side.lowest..=side.highest).flat_map(of_degree);
            let parts = functions.map(|powers| Polynomial::term(powers, 1.0)).enumerate().collect();
            let primitive =
                Primitive { name: [0; 2], exponent: side.exponent, l: side.highest, radius: 0.0, parts };
            Kind { primitives: vec![primitive], functions: side.functions(), shells: Vec::new() }
        });
        let local = Local { corner: file.corner, counts: file.counts, border: file.border };
        let (settings, shapes) =
            (Settings::new(params, Some(&file))?, vec![Shape { full: file.full, local }]);
        let system = Self::assemble(params, settings, kinds.collect(), vec![0, 1], shapes);
        let task = Supplied {
            atoms: [0, 1],
            primitives: [0; 2],
            image: [0; 3],
            level: 0,
            radius: file.radius,
            mask: file.mask,
        };
        let places = vec![file.place, from_fn(|k| file.place[k] + file.offset[k])];
        Ok((Self { symmetric: false, supplied: Some(vec![task]), file: Some(file), ..system }, places))
    }

    fn supplied_in(&self, table: &TaskTable) -> Result<Vec<Supplied>> {
        let task = |row: usize| {
            let primitive = |atom: usize, name: [usize; 2]| {
                let kind =
                    self.kind_of.get(atom).ok_or_else(|| Error::input(format!("there is no atom {atom}")))?;
                let found = self.kinds[*kind].primitives.iter().position(|own| own.name == name);
                let [set, index] = name;
                found.ok_or_else(|| {
                    Error::input(format!("atom {atom} has no primitive {index} in a set {set}"))
                })
            };
            let mut task = Supplied {
                atoms: [table.atom_a[row], table.atom_b[row]],
                primitives: [
                    primitive(table.atom_a[row], [table.set_a[row], table.primitive_a[row]])?,
                    primitive(table.atom_b[row], [table.set_b[row], table.primitive_b[row]])?,
                ],
                image: [table.image_x[row], table.image_y[row], table.image_z[row]],
                level: table.level[row],
                radius: table.radius[row],
                mask: table.mask.as_ref().map_or(0, |masks| masks[row]),
            };
            if task.level >= self.shapes.len() {
                return Err(Error::input(format!("there is no level {}", task.level)));
            } else if self.symmetric && task.atoms[0] > task.atoms[1] {
                task.atoms.reverse();
                task.primitives.reverse();
                task.image = task.image.map(|cells| -cells);
            }
            Ok(task)
        };
        let counted =
            |error: Error, row| error.within(format!("task {row}")).help("all indices count from 0");
        (0..table.level.len()).map(|row| task(row).map_err(|error| counted(error, row))).collect()
    }

    fn exponents(&self) -> impl Iterator<Item = f64> {
        self.kinds.iter().flat_map(|kind| &kind.primitives).map(|primitive| primitive.exponent)
    }

    /// The square of a level's longest step.
    fn square_step(&self, level: usize) -> f64 {
        self.shapes[level]
            .steps(&self.settings.cell)
            .map(|step| dot(step, step))
            .into_iter()
            .fold(0.0, f64::max)
    }

    /// Products of a larger exponent make no tasks. The finest grid sums one of this exponent to 1e-8.
    pub fn tight_above(&self) -> f64 {
        if self.all_electron && self.settings.operator.is_density() {
            0.5 / self.square_step(0)
        } else {
            f64::INFINITY
        }
    }

    /// The finest grid, which must be whole.
    pub fn mesh(&self) -> Mesh {
        Mesh { cell: self.settings.cell, counts: self.shapes[0].full }
    }

    /// A warning if a product is too tight for its level. The sum over a grid of a Gaussian of exponent p is out by
    /// about 2·exp(−π²/ph²) along each axis.
    pub fn coarseness(&self) -> Option<String> {
        const RESOLVED: f64 = 1.43;
        let exponents = self.exponents().flat_map(|a| self.exponents().map(move |b| a + b));
        let products = exponents.filter(|&exponent| exponent <= self.tight_above()).map(|exponent| {
            let level = self.level_for(exponent);
            (exponent * self.square_step(level), exponent, level)
        });
        let (tightness, exponent, level) = products.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let fix = match level {
            0 => format!("a `cutoff` of {} Ry in this cell", (PI * PI * exponent / RESOLVED).ceil()),
            _ => "more points or a larger `rel_cutoff`".to_owned(),
        };
        (tightness > RESOLVED && self.file.is_none()).then(|| {
            format!(
                "level {level}'s grid is too coarse for the basis: a product of exponent {} needs {fix}",
                rounded(exponent)
            )
        })
    }

    pub fn functions(&self) -> usize {
        self.first_function[self.kind_of.len()]
    }

    /// The coarsest level that resolves a product of this exponent, or else the finest.
    pub fn level_for(&self, exponent: f64) -> usize {
        let resolves = |&level: &usize| {
            levels::cutoff(self.cutoffs[0], level) + 1e-6 >= exponent * self.cutoffs[1] / 2.0
        };
        (0..self.shapes.len()).rev().find(resolves).unwrap_or(0)
    }

    /// Where a level starts in the buffers that hold them all.
    pub fn first_point(&self, level: usize) -> usize {
        self.shapes[..level].iter().map(Shape::points).sum()
    }

    /// Whether a task with this mask has the footprint that CP2K gives it on orthorhombic grids.
    pub fn is_rounded(&self, mask: u32) -> bool {
        let orthorhombic =
            self.settings.cell.is_orthorhombic() && self.file.as_ref().is_none_or(|file| file.orthorhombic);
        self.settings.exact && orthorhombic && mask == 0
    }
}

/// What a parameter names for an element: one name for all, or one for each in a map.
pub fn name_for<'a>(parameter: &str, names: &'a Given, element: &str) -> Result<&'a str> {
    match (names, names.get(element)) {
        (Given::Text(name), _) | (_, Some(Given::Text(name))) => Ok(name),
        (Given::Nothing, _) => Err(missing(parameter)),
        (Given::Map(_), None) => {
            Err(Error::input(format!("`{parameter}` names no {parameter} for the element {element}")))
        }
        (_, Some(other)) | (other, None) => Err(other.mismatch(&format!("a {parameter}'s name"))),
    }
}
