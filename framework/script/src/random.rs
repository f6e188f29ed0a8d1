//! The interpreter's random numbers, and the salts that set each compiled closure's apart.

use std::cell::Cell;

use consort_formats::{Array, Data, Datum, Quantity, memory};
use consort_sdk::random::derive_key;
use consort_sdk::{Param, Result, Value};

use crate::arrays::shape;
use crate::bindings::Bindings;
use crate::session::Session;

/// The script has one pair. So has each simulation, for its callbacks, and it is saved with it.
pub struct Streams {
    numbers: Cell<u64>,
    salts: Cell<u64>,
}

impl Streams {
    pub fn new(seed: u64) -> Self {
        Self { numbers: Cell::new(seed), salts: Cell::new(derive_key(seed, u128::MAX)) }
    }

    pub fn save(&self) -> Value {
        [self.numbers.get() as i64, self.salts.get() as i64].into_value()
    }

    pub fn load(&self, saved: Value) -> Result<()> {
        let [numbers, salts] = <[i64; 2]>::from_value(saved)?;
        self.numbers.set(numbers as u64);
        self.salts.set(salts as u64);
        Ok(())
    }
}

impl Session {
    fn with_streams<T>(&self, borrower: impl FnOnce(&Streams) -> T) -> T {
        let running = self.running.borrow().last().cloned();
        borrower(running.as_ref().map_or(&self.streams, |simulation| &simulation.streams))
    }

    /// A whole number of 53 bits.
    pub fn salt(&self) -> f64 {
        self.with_streams(|streams| uniform(&streams.salts) * (1u64 << 53) as f64)
    }
}

pub fn register(bindings: &mut Bindings) {
    for (name, draw) in [("random", uniform as fn(&Cell<u64>) -> f64), ("normal", normal)] {
        bindings.action(name, 0..=2, move |call, given| {
            let own = given.get(1).map(Datum::integer).transpose()?.map(|seed| Cell::new(seed as u64));
            let shape = given.first().map(shape).transpose()?;
            call.session.with_streams(|streams| {
                let state = own.as_ref().unwrap_or(&streams.numbers);
                let Some(shape) = shape else { return Ok(Datum::Number(Quantity::plain(draw(state)))) };
                let values = (0..memory::room_for("the array", &shape, 8)?).map(|_| draw(state));
                Ok(Datum::Array(Array::new(Data::F64(values.collect()), &shape)))
            })
        });
    }
}

/// The next number in [0, 1) of a SplitMix64 stream (Steele, Lea and Flood, 2014).
fn uniform(state: &Cell<u64>) -> f64 {
    state.set(state.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mut bits = state.get();
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

/// By Box and Muller's transform.
fn normal(state: &Cell<u64>) -> f64 {
    (-2.0 * (1.0 - uniform(state)).ln()).sqrt() * (std::f64::consts::TAU * uniform(state)).cos()
}
