//! The modules that have tests of their own, so that the rest of the engine is not compiled again for them.
#![allow(dead_code)]

#[path = "../src/interaction.rs"]
mod interaction;
#[path = "../src/kernel.rs"]
mod kernel;
#[path = "../src/series.rs"]
mod series;
#[path = "../src/spline.rs"]
mod spline;
