//! What has passed along a coupling of amounts.

use std::cell::Cell;

use consort_sdk::units::Unit;
use consort_sdk::{Param, Result, Value};

#[derive(Clone)]
pub struct Account {
    pub coupling: String,
    pub unit: Unit,
    pub requested: f64,
    pub granted: f64,
    /// What the source counts as given and the target did not get.
    pub leaked: f64,
    /// What has been integrated since the last transfer.
    pub pending: f64,
}

/// The requested, the granted and the leaked, each with what rounding has dropped from it.
#[derive(Default)]
pub(super) struct Book(Cell<[[f64; 2]; 3]>);

impl Book {
    /// Neumaier's compensated sum, so that a million periods lose no more than one.
    pub fn add(&self, amounts: [f64; 3]) {
        let totals = self.0.get();
        self.0.set([0, 1, 2].map(|k| {
            let ([total, dropped], amount) = (totals[k], amounts[k]);
            let (large, small) = if total.abs() >= amount.abs() { (total, amount) } else { (amount, total) };
            [total + amount, dropped + (large - (total + amount) + small)]
        }));
    }

    pub fn clear(&self) {
        self.0.take();
    }

    pub fn account(&self, coupling: String, unit: Unit, pending: f64) -> Account {
        let [requested, granted, leaked] = self.0.get().map(|[total, dropped]| total + dropped);
        Account { coupling, unit, requested, granted, leaked, pending }
    }

    pub fn save(&self) -> Value {
        self.0.get().into_value()
    }

    pub fn load(&self, saved: Value) -> Result<()> {
        Option::from_value(saved).map(|totals| self.0.set(totals.unwrap_or_default()))
    }
}
