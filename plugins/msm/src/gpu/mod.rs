//! The GPU path. Everything up to the lattices' potential is one graph, and no evaluation allocates.

mod exact;
mod lattices;
mod slabs;
mod targets;

use consort_sdk::gpu::{Arg, Graph, Kernel, Launch, Module, Source};
use consort_sdk::simd::Real;
use consort_sdk::sort::CountingSort;
use consort_sdk::{Buffer, Host, Result};

use crate::cell::Cell;
use crate::evaluation::Solver;
use crate::interaction::{Direct, Law};
use crate::lattice::Hierarchy;
use crate::model::{Model, Positions};
use crate::params::TargetSet;
pub use exact::{Exact, weigh};
use lattices::Lattices;
use targets::Finish;

/// A kernel file's name and text.
macro_rules! kernel_file {
    ($name:literal) => {
        (
            concat!("msm/", $name),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../kernels/msm/", $name)),
        )
    };
}
pub(crate) use kernel_file;

pub fn compile<T: Real>(host: &Host, defines: Source, (name, text): (&str, &str)) -> Result<Module> {
    let (shared_name, shared) = kernel_file!("geometry.cuh");
    let source =
        Source::default().define("REAL", T::CUDA).file(shared_name, shared).append(&defines).file(name, text);
    host.compile(name.trim_end_matches(".cu"), &source)
}

/// What the kernels that evaluate pairs need before them.
pub fn pair_prelude<T: Real>(direct: &Direct<T>) -> Source {
    let (name, text) = kernel_file!("pair.cuh");
    let law = match direct.law {
        Law::Coulomb => 0,
        Law::Screened(_) => 1,
        Law::InverseSquare => 2,
    };
    Source::default().define("LAW", law).define("CORE_TERMS", direct.core.terms).file(name, text)
}

/// What the kernels that wrap positions need.
fn periodic_axes(cell: &Cell) -> Source {
    let (name, text) = kernel_file!("frame.cuh");
    Source::default()
        .define("PERIODIC", (0..3).map(|k| u32::from(cell.periodic[k]) << k).sum::<u32>())
        .file(name, text)
}

/// What the kernels that use splines and look for sources need.
fn multilevel_prelude(hierarchy: &Hierarchy, defines: Source) -> Source {
    let (name, text) = kernel_file!("multilevel.cuh");
    periodic_axes(&hierarchy.cell).append(&defines).define("ORDER", hierarchy.scheme.order).file(name, text)
}

/// The atoms in cell order.
struct Sources {
    sort: CountingSort,
    sites: Buffer<[f64; 4]>,
    cell_keys: Kernel,
    gather: Kernel,
}

impl Sources {
    fn new(host: &Host, hierarchy: &Hierarchy, atoms: usize) -> Result<Self> {
        let module = compile::<f64>(host, periodic_axes(&hierarchy.cell), kernel_file!("cells.cu"))?;
        let (sort, sites) = (
            CountingSort::new(host, atoms, hierarchy.cells.count(), true)?,
            host.buffer("the sorted atoms", atoms)?,
        );
        Ok(Self {
            sort,
            sites,
            cell_keys: module.kernel("cell_keys")?,
            gather: module.kernel("gather_sites")?,
        })
    }

    fn queue(&mut self, hierarchy: &Hierarchy, model: &Model) -> Result<()> {
        queue_sort(&self.cell_keys, hierarchy, &model.atoms, &mut self.sort)?;
        let count = model.atoms.len();
        let (positions, charges) = (Arg::read(&model.atoms.buffer), Arg::read(&model.charges));
        self.gather.launch(
            Launch::threads(count),
            &[
                positions,
                charges,
                Arg::read(&self.sort.order),
                Arg::value(&(count as u32)),
                Arg::value(&hierarchy.frame),
                Arg::overwrite(&mut self.sites),
            ],
        )
    }

    /// The arguments with which the kernels that look for sources begin, and then `more`.
    fn arguments<'a>(
        &'a self,
        hierarchy: &'a Hierarchy,
        more: impl IntoIterator<Item = Arg<'a>>,
    ) -> Vec<Arg<'a>> {
        let own = [
            Arg::value(&hierarchy.frame),
            Arg::value(&hierarchy.cells),
            Arg::read(&self.sort.starts),
            Arg::read(&self.sites),
        ];
        own.into_iter().chain(more).collect()
    }
}

fn queue_sort(
    cell_keys: &Kernel,
    Hierarchy { frame, cells, .. }: &Hierarchy,
    positions: &Positions,
    sort: &mut CountingSort,
) -> Result<()> {
    let count = positions.len() as u32;
    let arguments = [
        Arg::read(&positions.buffer),
        Arg::value(&count),
        Arg::value(frame),
        Arg::value(cells),
        Arg::overwrite(&mut sort.keys),
    ];
    cell_keys.launch(Launch::threads(positions.len()), &arguments)?;
    sort.run()
}

pub struct Multilevel<T> {
    graph: Graph,
    hierarchy: Hierarchy,
    sources: Sources,
    lattices: Lattices<T>,
    finish: Finish<T>,
}

impl<T: Real> Multilevel<T> {
    pub fn new(
        host: &Host,
        model: &Model,
        set: TargetSet,
        hierarchy: Hierarchy,
        room: usize,
    ) -> Result<Self> {
        let (sources, lattices) =
            (Sources::new(host, &hierarchy, model.atoms.len())?, Lattices::new(host, &hierarchy)?);
        Ok(Self {
            graph: host.graph(),
            sources,
            lattices,
            finish: Finish::new(host, model, set, &hierarchy, room)?,
            hierarchy,
        })
    }
}

impl<T: Real> Solver<T> for Multilevel<T> {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()> {
        let Self { graph, hierarchy, sources, lattices, finish } = self;
        graph.run(|| sources.queue(hierarchy, model).and_then(|()| lattices.queue(hierarchy, sources)))?;
        finish.queue(host, hierarchy, model, sources, &lattices.potentials, values)
    }
}
