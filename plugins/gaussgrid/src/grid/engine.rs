//! The engine's face: its fields and commands.

use consort_sdk::manifest::{Command, EngineManifest, Field, Values};
use consort_sdk::{
    Array, Buffer, Columns, Contents, Engine, Error, Host, Param, Result, Support, Value, View,
};

use super::levels::Shape;
use super::own::OwnPotentials;
use super::params::*;
use super::state::{State, Which};
use super::system::{Settings, System};
use crate::analytic::Embedding;
use crate::cell::XYZ;
use crate::kernels::fill;

pub struct GaussGrid {
    host: Host,
    state: State,
    own: OwnPotentials,
    position: Buffer<f64>,
    force: Buffer<f64>,
    /// The rows and the columns of the blocks' elements.
    indices: [Buffer<i32>; 2],
}

/// The fields whose units depend on the power of length by which the operator divides. `suffix` names a level.
fn on_grid(order: i32, suffix: &str) -> [Field; 2] {
    let (support, potential) =
        (format!("grid{suffix}"), if order == 0 { "Ha".into() } else { format!("Ha*bohr^{order}") });
    let help = match suffix {
        "" => {
            ["The density matrix collocated, all levels summed", "The potential. Writing it fills all levels"]
        }
        _ => ["One level's part of the density", "The potential on one level"],
    };
    [
        Field::output(&format!("density{suffix}"), &support, &format!("1/bohr^{}", 3 + order), help[0]),
        Field::input(&format!("potential{suffix}"), &support, &potential, help[1]),
    ]
}

/// The atoms' positions and forces, which `dft` has too.
pub fn atom_fields() -> [Field; 2] {
    [
        Field::input("position", "atoms", "bohr", "Where the atoms are").components(&XYZ),
        Field::output("force", "atoms", "Ha/bohr", "Minus the gradient of energy()")
            .components(&XYZ)
            .extensive(),
    ]
}

fn overlaps(order: i32) -> [Field; 2] {
    let unit = if order == 0 { String::new() } else { format!("1/bohr^{order}") };
    [
        Field::output(
            "overlap_matrix",
            "matrix",
            &unit,
            "The operator's exact integrals: overlaps, or for tau kinetic energies",
        ),
        Field::output("overlap_blocks", "blocks", &unit, "The same in blocks"),
    ]
}

impl Engine for GaussGrid {
    type Params = GridParams;

    fn manifest() -> EngineManifest {
        let (command, [position, force]) = (Command::new, atom_fields());
        let mut manifest =
            EngineManifest::new("gaussgrid", "Collocates and integrates products of Gaussians on multigrids")
                .with_gpu()
                .field(position)
                .field(force)
                .field(Field::output(
                    "hartree_potential",
                    "grid",
                    "Ha",
                    "An electron's energy in the field of the density",
                ))
                .field(Field::output(
                    "xc_potential",
                    "grid",
                    "Ha",
                    "The density's exchange-correlation potential",
                ))
                .field(Field::input("density_matrix", "matrix", "", "The matrix that is collocated"))
                .field(Field::output("potential_matrix", "matrix", "Ha", "The potential integrated"))
                .field(Field::input(
                    "density_blocks",
                    "blocks",
                    "",
                    "The density matrix, only where atoms are within reach",
                ))
                .field(Field::output(
                    "potential_blocks",
                    "blocks",
                    "Ha",
                    "The potential's matrix in the same form",
                ))
                .field(
                    Field::output("row", "blocks", "", "Each element's row in the whole matrix")
                        .values(Values::Whole),
                )
                .field(Field::output("column", "blocks", "", "Each element's column").values(Values::Whole))
                .command(
                    command("energy", "The density matrix times the potential's, summed")
                        .returns::<f64>("Ha"),
                )
                .command(
                    command("electrons", "The same with the overlap matrix, in atomic units")
                        .returns::<f64>(""),
                )
                .command(command("hartree_energy", "The density's Coulomb energy").returns::<f64>("Ha"))
                .command(
                    command("xc_energy", "The density's exchange-correlation energy").returns::<f64>("Ha"),
                )
                .command(
                    command("virial", "Σ V (r − A)ᵢ ∂/∂Aⱼ over both functions of each product, as in CP2K")
                        .returns::<Array>("Ha"),
                )
                .command(
                    command("summary", "The sizes of the matrices, lists and grids")
                        .returns::<Summary>("")
                        .quick(),
                )
                .command(
                    command("tasks", "All tasks, as `tasks` takes them").returns::<Columns<TaskTable>>(""),
                )
                .command(
                    command("task_results", "The results that the task file holds")
                        .returns::<Reference>("")
                        .quick(),
                )
                .command(command("prepare", "Makes the task lists now, and waits for that"))
                .command(command("collocate", "Collocates on all levels again, and waits for that"))
                .command(
                    command("integrate", "Integrates all levels again, and waits for that")
                        .takes::<IntegrateArguments>(),
                );
        manifest.fields.extend(on_grid(0, "").into_iter().chain(overlaps(0)).chain(Embedding::fields()));
        manifest
    }

    fn create(host: Host, params: GridParams) -> Result<Self> {
        let (system, places) = System::new(&host, &params)?;
        system.coarseness().inspect(|warning| host.warn(warning));
        Ok(Self {
            position: host.buffer_from("the positions", places.as_flattened())?,
            force: host.buffer("the forces", 3 * places.len())?,
            indices: [host.buffer("rows", 0)?, host.buffer("columns", 0)?],
            state: State::new(&host, system, places, params.charges.as_ref().map(|table| &table.0))?,
            own: OwnPotentials::new(&host, &params)?,
            host,
        })
    }

    fn configure(&mut self, params: GridParams) -> Result<()> {
        let settings = Settings::new(&params, self.state.system.file.as_ref())?;
        self.own.configure(&params);
        if settings == self.state.system.settings {
            return Ok(());
        }
        let was_fine = self.state.system.coarseness().is_none();
        self.state.change(settings, self.state.places.clone())?;
        self.state.system.coarseness().filter(|_| was_fine).inspect(|warning| self.host.warn(warning));
        Ok(())
    }

    fn contents(&self) -> Contents {
        let State { system, places, pairs, .. } = &self.state;
        let (size, order, cell) =
            (system.functions(), system.settings.operator.order(), &system.settings.cell);
        let mut contents = Contents::default()
            .support("atoms", Support::points(places.len(), "position"))
            .support("matrix", Support::index(&[("row", size), ("column", size)]))
            .support("blocks", Support::index(&[("element", pairs.elements)]));
        contents.fields.extend(overlaps(order));
        let combines = system.shapes.len() == 1 || system.shapes.iter().all(Shape::is_whole);
        let levels = system.shapes.iter().enumerate().map(|(level, shape)| (format!("_{level}"), shape));
        for (suffix, shape) in combines.then(|| (String::new(), &system.shapes[0])).into_iter().chain(levels)
        {
            contents = contents.support(&format!("grid{suffix}"), Support::Grid(shape.grid(cell)));
            contents.fields.extend(on_grid(order, &suffix));
        }
        self.state.embedding.contents(contents)
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let state = &mut self.state;
        let (atoms, elements, matrix) =
            ([state.places.len(), 3], [state.pairs.elements], [state.system.functions(); 2]);
        if let Some(view) = state.embedding.view(name) {
            return Ok(view);
        }
        let finest = state.system.shapes[0].local.counts;
        let (quantity, form) = name.split_once('_').unwrap_or((name, ""));
        if let Ok(level) = form.parse::<usize>() {
            if quantity == "density" { state.collocate() } else { state.restrict() }?;
            let grids = if quantity == "density" { &state.densities } else { &state.potentials };
            return Ok(View::dense(grids, &state.system.shapes[level].local.counts)
                .starting_at(state.system.first_point(level)));
        }
        let which = match (quantity, form) {
            ("position", _) => return Ok(View::dense(&self.position, &atoms)),
            ("density", "") => return Ok(View::dense(state.combine()?, &finest)),
            ("hartree" | "xc", _) => {
                return Ok(View::dense(self.own.potential(state, quantity == "xc")?, &finest));
            }
            ("potential", "") => {
                return state.make_potentials().map(|()| View::dense(&state.potentials, &finest));
            }
            ("force", _) => return state.gradients()?.forces(0..atoms[0], &mut self.force),
            ("charge", "force") => return state.gradients().and_then(|own| state.embedding.forces(&own)),
            ("row" | "column", _) => {
                let (axis, places) = (
                    usize::from(name == "column"),
                    state.pairs.blocks.iter().flat_map(|block| block.places()),
                );
                fill(
                    &mut self.indices[axis],
                    "indices",
                    &places.map(|place| place[axis] as i32).collect::<Vec<_>>(),
                )?;
                return Ok(View::dense(&self.indices[axis], &elements));
            }
            ("density", _) => Which::Density,
            ("potential", _) => Which::Integrals,
            _ => Which::Overlap,
        };
        Ok(View::dense(
            state.matrix(which, form == "matrix")?,
            if form == "matrix" { &matrix } else { &elements },
        ))
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let state = &mut self.state;
        if name == "position" {
            let written = self.position.update()?;
            let moved = state.change(state.system.settings.clone(), written.as_chunks().0.to_vec());
            return moved.inspect_err(|_| written.copy_from_slice(state.places.as_flattened()));
        } else if name.starts_with("density") {
            state.density_changed(name == "density_matrix");
        } else if name.starts_with("charge") {
            state.embedding.absorb()?;
            state.integrals.outdate();
        } else {
            state.potential_changed(name == "potential");
        }
        Ok(())
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        let state = &mut self.state;
        match name {
            "energy" | "electrons" => return state.trace(name == "electrons").map(Value::Float),
            "hartree_energy" | "xc_energy" => {
                return self.own.energy(state, name == "xc_energy").map(Value::Float);
            }
            "virial" if !state.embedding.is_empty() => {
                return Err(Error::input("there is no virial with `charges`, which lie outside the cell"));
            }
            "virial" => {
                let virial = state.gradients()?.strain.map(|row| row.map(|own| 0.0 - own));
                return Ok(Value::Array(Array::new(virial.as_flattened(), &[3, 3])));
            }
            "summary" => return Ok(summary(state).into_value()),
            "tasks" => return task_list(state).map(Param::into_value),
            "task_results" => return reference(&state.system).map(Param::into_value),
            "prepare" => state.prepare()?,
            "collocate" => {
                state.is_collocated = false;
                state.collocate()?;
            }
            _ => {
                state.integrals.outdate();
                state.integrate(IntegrateArguments::from_value(arguments)?.forces)?;
            }
        }
        if self.host.has_gpu() {
            self.host.synchronize()?;
        }
        Ok(Value::Null)
    }

    fn save(&mut self) -> Result<Value> {
        self.state.save()
    }

    fn load(&mut self, saved: Value) -> Result<()> {
        let loaded = self.state.load(saved);
        fill(&mut self.position, "the positions", self.state.places.as_flattened()).and(loaded)
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(self.state.bytes())
    }
}

fn summary(State { system, pairs, .. }: &State) -> Summary {
    let mut tasks = vec![0; system.shapes.len()];
    pairs.products().for_each(|product| tasks[product.level] += product.count);
    let [nx, ny, nz] = [0, 1, 2].map(|k| system.shapes.iter().map(|shape| shape.full[k]).collect());
    let volume = system.shapes.iter().map(|shape| shape.point_volume(&system.settings.cell)).collect();
    Summary {
        functions: system.functions(),
        blocks: pairs.blocks.len(),
        tasks: tasks.iter().sum(),
        levels: Columns(LevelTable { nx, ny, nz, volume, tasks }),
    }
}

fn task_list(state: &mut State) -> Result<TaskTable> {
    let ((job, radii), mut table, mut masks) = (state.radii()?, TaskTable::default(), Vec::new());
    let products =
        job.pairs.families.iter().flat_map(|family| family.products.iter().map(move |own| (family, own)));
    for ((family, product), &run) in products.zip(&job.plan.family_runs) {
        let [a, b] =
            [0, 1].map(|side| job.system.kinds[family.kinds[side]].primitives[product.primitives[side]].name);
        for link in job.pairs.links_of(family, product) {
            let TaskTable { atom_a, set_a, primitive_a, atom_b, set_b, primitive_b, level, .. } = &mut table;
            let values =
                [link.atoms[0] as usize, a[0], a[1], link.atoms[1] as usize, b[0], b[1], product.level];
            let columns = [atom_a, set_a, primitive_a, atom_b, set_b, primitive_b, level];
            columns.into_iter().zip(values).for_each(|(column, value)| column.push(value));
            let images = [&mut table.image_x, &mut table.image_y, &mut table.image_z];
            images.into_iter().zip(link.image).for_each(|(column, value)| column.push(value));
            masks.push(product.mask);
        }
        table.radius.extend(&radii[job.plan.runs[run as usize].first_task as usize..][..product.count]);
    }
    Ok(TaskTable { mask: Some(masks), ..table })
}

fn reference(system: &System) -> Result<Reference> {
    let file =
        system.file.as_ref().ok_or_else(|| Error::input("this engine was not made from a `task_file`"))?;
    Ok(Reference {
        func: file.func,
        grid: Array::new(&file.grid, &file.counts),
        blocks: file.integrals.clone(),
        force: Array::new(file.gradients.map(|own| own.map(|value| -value)).as_flattened(), &[2, 3]),
        virial: Array::new(file.virial.as_flattened(), &[3, 3]),
    })
}
