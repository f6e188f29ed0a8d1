//! The domain and its water as both devices hold them: in tiles of cells that lie together.

pub mod drivers;
mod records;
mod shared;
pub mod tiles;

use consort_sdk::bytemuck::{Pod, cast_slice_mut};
use consort_sdk::{Buffer, ElementType, Host, Result};

pub use self::records::*;
use self::shared::RealPairs;
pub use self::shared::{Lent, Reals};
use crate::domain::CHUNK;
use crate::params::Scheme;

pub const TILE: usize = 256;

/// What the code that steps is made for.
#[derive(Clone, Copy)]
pub struct Variant {
    pub scheme: Scheme,
    pub real: ElementType,
    pub is_raster: bool,
    pub is_local: bool,
    pub is_partitioned: bool,
    pub sides: usize,
    /// The room in each tile for the cells beyond its cut walls, for those and the next ring, and for its walls.
    pub cut: usize,
    pub halo: usize,
    pub walls: usize,
    pub disperses: bool,
    /// Whether anything soaks in or decays.
    pub loses: bool,
}

impl Variant {
    pub fn stages(&self) -> u32 {
        if self.scheme == Scheme::Muscl { 2 } else { 1 }
    }
}

macro_rules! buffers {
    ($($(#[$real_doc:meta])* $real:ident,)* ; $($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// One that is not needed is empty. Where one has several parts, each has a value for every cell.
        pub struct Buffers {
            $($(#[$real_doc])* pub $real: Buffer<u8>,)*
            /// For each wall, its normal times its length.
            pub normals: Buffer<u8>,
            $($(#[$doc])* pub $name: Buffer<$type>,)*
        }

        impl Buffers {
            pub fn new(host: &Host) -> Result<Self> {
                Ok(Self { normals: host.buffer("", 0)?, $($real: host.buffer("", 0)?,)* $($name: host.buffer("", 0)?,)* })
            }

            pub fn bytes(&self) -> usize {
                self.normals.bytes() $(+ self.$real.bytes())* $(+ self.$name.bytes())*
            }

            /// Gives a model their addresses.
            ///
            /// # Safety
            /// As for [`Lent::new`].
            pub unsafe fn lend(&mut self, model: &mut Model, real: ElementType, on_gpu: bool) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe {
                    model.normals = RealPairs(Reals::new(Lent::new(&mut self.normals, on_gpu)?, real));
                    $(model.$real = Reals::new(Lent::new(&mut self.$real, on_gpu)?, real);)*
                    $(model.$name = Lent::new(&mut self.$name, on_gpu)?;)*
                }
                Ok(())
            }
        }
    };
}

buffers! {
    /// For each copy h, hu and hv.
    water,
    beds,
    manning,
    rainfall,
    inverse_areas,
    /// For each copy, each solute's concentration times the depth.
    amounts,
    /// For each side, the stage's discharge out of the cell.
    fluxes,
    concentrations,
    /// What local steps keep for a coarser cell: by part, stage and side.
    pending,
    /// The three constants of infiltration.
    soil,
    ;
    control: Control,
    /// Negative for a triangle among quadrilaterals.
    inverse_widths: f32,
    /// The greatest depth, speed and hazard, and since when the cell has been flooded, or −1.
    peaks: [f32; 4],
    /// When it was first flooded, or −1, and for how long before this time.
    times: [f32; 2],
    /// For each tile, the cells beyond its cut walls, each with its side there, and then those beyond them.
    halos: u32,
    /// For each wall of each tile, the slots on its left and its right. A raster's tiles all have the same.
    pairs: u32,
    /// For `roe`, the way from the left centroid to the right, across the wall and along it.
    offsets: [f32; 2],
    /// For `muscl`, where in the tile the neighbours of its own cells and the first ring are.
    near: [u16; 4],
    /// For each side, the neighbour's weights in the gradient, and the way to the side's middle.
    slopes: [f32; 4],
    /// For each side, its normal times its length, and the way to the neighbour's centroid.
    faces: [f32; 4],
    /// For each side, what lies beyond: see `kernels/flood/solutes.cuh`.
    across: u32,
    /// The same for dispersion, if there are weirs, which it does not pass.
    mixes_with: u32,
    tiles: Tile,
    neighbours: u32,
    /// The tiles' openings: a pair of slots, and the opening's number.
    attached: [u32; 2],
    awake: u32,
    active: u32,
    /// The tiles that are not inner.
    outer: u32,
    /// The tiles to do again, and the stamp of the stage in which each last was.
    recalled: u32,
    recalled_at: u32,
    /// For each 32 cells, the stamp of the stage for which they have `shares`.
    overdrawn_at: u32,
    shares: f32,
    levels: u8,
    /// Each tile's fastest wave, in cells and in metres a second.
    paces: [f32; 2],
    drivers: Driver,
    flows: Flow,
    /// By driver and solute.
    carried: Carried,
    curves: Curve,
    rows: [f64; 2],
    openings: Opening,
    crossings: Crossing,
    /// The discharge that has left each opening's first cell in this stage.
    passed: f64,
    /// By opening and solute.
    spilt: Tally,
    /// The cells of the inflows and the culverts.
    members: u32,
    /// Cells with the same sources are one zone, which lists them as twice the driver's number, plus its end.
    zones: u16,
    zone_starts: u32,
    zone_drivers: u32,
    gains: Gain,
    /// By zone, level and solute.
    loads: f64,
    solutes: Solute,
    /// Scratch for each solute and cell.
    extras: [f32; 4],
    /// The flow's direction, h·u* and h.
    stirring: [f32; 4],
    /// The depth that has soaked in, and the time wet or the rain so far.
    soaked: [f64; 2],
    /// For each 32 cells and solute, what has soaked in and what has decayed.
    losses: [f64; 2],
}

/// A buffer whose values threads make.
pub fn filled<T: Pod + Send>(
    host: &Host,
    label: &str,
    count: usize,
    value: impl Fn(usize) -> T + Sync,
) -> Result<Buffer<T>> {
    let mut buffer = host.buffer(label, count)?;
    fill(host, buffer.overwrite()?, value);
    Ok(buffer)
}

pub fn fill<T: Send>(host: &Host, values: &mut [T], value: impl Fn(usize) -> T + Sync) {
    host.parallel_each(values.chunks_mut(CHUNK), |chunk, values| {
        values.iter_mut().zip(chunk * CHUNK..).for_each(|(own, n)| *own = value(n));
    });
}

/// The same for the first values of a buffer in the engine's precision.
pub fn fill_reals(
    host: &Host,
    buffer: &mut Buffer<u8>,
    real: ElementType,
    count: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<()> {
    match &mut buffer.update()?[..count * real.bytes()] {
        bytes if real == ElementType::F32 => fill(host, cast_slice_mut(bytes), |n| value(n) as f32),
        bytes => fill(host, cast_slice_mut(bytes), value),
    }
    Ok(())
}

pub fn reals(
    host: &Host,
    label: &str,
    real: ElementType,
    count: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Buffer<u8>> {
    let mut buffer = host.buffer(label, count * real.bytes())?;
    fill_reals(host, &mut buffer, real, count, value).map(|()| buffer)
}
