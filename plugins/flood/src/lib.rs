//! `flood`: shallow water and solutes, by cell-centred finite volumes on meshes and rasters.
//!
//! `input` makes a [`domain::Domain`] and the rest of a script's values into plain numbers. `model` lays them out
//! in tiles, in the same way for both devices, which take the same turns in `schedule`.

mod cpu;
mod domain;
mod engine;
mod fields;
mod gpu;
mod input;
mod ledger;
mod mail;
mod model;
mod params;
mod partition;
mod schedule;
mod setup;
mod state;

#[global_allocator]
static ALLOCATOR: consort_sdk::HugePages = consort_sdk::HugePages;

consort_sdk::export_plugin!("flood", engine::Flood);
