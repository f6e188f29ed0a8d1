//! `cells`: spheres that push, stick, crawl, grow, divide, die and exchange diffusing substances.
//! Lengths are in µm, and times in minutes.
//!
//! Work on single cells and voxels is written once, as sheets. Only forces, diffusion and the moving of rows
//! have a kernel and a CPU path of their own.

mod bonds;
mod columns;
mod drives;
mod engine;
mod fates;
mod fields;
mod ghosts;
mod intake;
mod life;
mod lineage;
mod mechanics;
mod params;
mod physicell;
mod population;
mod rows;
mod setup;
mod slabs;
mod space;
mod state;
mod substances;
mod types;

#[global_allocator]
static ALLOCATOR: consort_sdk::HugePages = consort_sdk::HugePages;

consort_sdk::export_plugin!("cells", engine::Cells);
