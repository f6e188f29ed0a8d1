//! What moves a cell besides forces: its tractor, crawling, a flow and a random walk.

use std::f64::consts::TAU;

use consort_sdk::Result;

use crate::engine::Cells;

/// Which of the two columns a step is to use.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Drives {
    /// `own drift` is a velocity, which joins the force in the cap and in the integrator.
    pub drift: bool,
    /// `own jump` is a move, which is added afterwards.
    pub jump: bool,
}

impl Cells {
    pub fn drives(&self) -> Drives {
        Drives {
            drift: self.has_tractor || self.all.has("speed"),
            jump: self.all.has("flow") || self.all.has("diffusivity"),
        }
    }

    /// Fills those columns for one step.
    pub fn drive(&mut self, minutes: f64) -> Result<()> {
        let (drives, crawls) = (self.drives(), self.all.has("speed"));
        let needed = [("own drift", drives.drift), ("own jump", drives.jump), ("heading", crawls)];
        self.all.keep(&needed.iter().filter(|own| own.1).map(|own| own.0).collect::<Vec<_>>())?;
        let sheet = self.all.sheet(self.draws());
        let (cell, dt) = (self.all.on(&sheet), sheet.number(minutes));
        let (id, mut drift) = (cell.get("id"), cell.vector("tractor"));
        if crawls {
            let mut towards = cell.direction(cell.vector("bias_direction"), 0.0).0;
            for substance in self.substances.each.iter().filter(|own| self.all.has(&own.column("chemotaxis")))
            {
                let (uphill, _) = cell.direction(self.substances.gradient(cell, substance), 1e-10);
                towards =
                    [0, 1, 2].map(|k| towards[k] + cell.get(&substance.column("chemotaxis")) * uphill[k]);
            }
            let (towards, drawn, bias) =
                (cell.direction(towards, 0.0).0, cell.random_direction(2), cell.get("bias"));
            let (fresh, _) =
                cell.direction([0, 1, 2].map(|k| bias * towards[k] + (1.0 - bias) * drawn[k]), 0.0);
            let (old, has_one) = cell.direction(cell.vector("heading"), 0.0);
            let turns = (!has_one | (id.random(1) * cell.get("persistence")).below(dt))
                & cell.get("speed").above(0.0);
            cell.set_vector("heading", fresh, turns);
            drift = [0, 1, 2].map(|k| drift[k] + cell.get("speed") * turns.choose(fresh[k], old[k]));
        }
        if drives.drift {
            cell.set_vector("own drift", drift, 1.0);
        }
        if drives.jump {
            let mut jump = cell.vector("flow").map(|flow| flow * dt);
            if self.all.has("diffusivity") {
                // Box and Muller's transform, which gives two at a time.
                let radius =
                    |draw| (-4.0 * cell.get("diffusivity") * dt * (1.0 - id.random(draw)).ln()).sqrt();
                let (first, second) = (id.random(5) * TAU, id.random(7) * TAU);
                let walk = [radius(4) * first.cos(), radius(4) * first.sin(), radius(6) * second.cos()];
                (0..self.all.space.dimensions).for_each(|k| jump[k] = jump[k] + walk[k]);
            }
            cell.set_vector("own jump", jump, 1.0);
        }
        sheet.run()
    }

    pub fn clear_tractor(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.has_tractor) {
            return Ok(());
        }
        let sheet = self.all.sheet(0);
        self.all.on(&sheet).set_vector("tractor", [sheet.constant(0.0); 3], 1.0);
        sheet.run()
    }
}
