//! `starter`: a substance that diffuses and decays on a periodic square, ∂c/∂t = D∇²c − kc.
#![forbid(unsafe_code)]

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::manifest::{EngineManifest, Field};
use consort_sdk::{Array, Buffer, Centring, Contents, Engine, Error, Grid, Host, Param, Params};
use consort_sdk::{Result, Stepping, Support, Time, Value, View};

/// What `sim.add` takes. The host checks each value, and converts it to the unit that is named here.
#[derive(Params)]
struct Settings {
    /// Cells along a side
    #[param(default = 64, min = 1, max = 30000)]
    cells: usize,
    /// A cell's edge
    #[param(unit = "um", default = 10.0, above = 0.0)]
    spacing: f64,
    /// The time step
    #[param(unit = "s", min = 1e-15)]
    step: Time,
    /// The diffusivity, D
    #[param(unit = "um^2/s", default = 100.0, min = 0.0, changeable)]
    diffusivity: f64,
    /// The rate of decay, k
    #[param(unit = "1/s", default = 0.0, min = 0.0, changeable)]
    decay: f64,
}

impl Settings {
    /// The shares of a cell's substance that in one step go to each neighbour, and decay.
    fn shares(&self) -> Result<[f64; 2]> {
        let shares =
            [self.diffusivity / self.spacing.powi(2), self.decay].map(|rate| rate * self.step.seconds());
        if 4.0 * shares[0] + shares[1] <= 1.0 {
            return Ok(shares);
        }
        Err(Error::input(format!("a step of {} is unstable", self.step)).help("give a shorter `step`"))
    }
}

struct Starter {
    host: Host,
    settings: Settings,
    now: Time,
    concentration: Buffer<f64>,
    next: Buffer<f64>,
    /// None in a run without a GPU.
    kernel: Option<Kernel>,
}

impl Starter {
    fn step(&mut self) -> Result<()> {
        let (n, [spread, loss]) = (self.settings.cells, self.settings.shares()?);
        if let Some(kernel) = &self.kernel {
            let (old, new) = (Arg::read(&self.concentration), Arg::overwrite(&mut self.next));
            kernel.launch(
                Launch::threads(n * n),
                &[Arg::value(&n), Arg::value(&spread), Arg::value(&loss), old, new],
            )?;
        } else {
            let old = self.concentration.read()?;
            self.host.parallel_each(self.next.overwrite()?.chunks_mut(n), |i, row| {
                let [west, own, east] = [i + n - 1, i, i + 1].map(|i| &old[i % n * n..][..n]);
                for (j, new) in row.iter_mut().enumerate() {
                    let around = west[j] + east[j] + own[(j + n - 1) % n] + own[(j + 1) % n];
                    *new = own[j] + spread * (around - 4.0 * own[j]) - loss * own[j];
                }
            });
        }
        std::mem::swap(&mut self.concentration, &mut self.next);
        Ok(())
    }
}

impl Engine for Starter {
    type Params = Settings;

    fn manifest() -> EngineManifest {
        EngineManifest::new("starter", "A substance that diffuses and decays on a periodic square")
            .with_gpu()
            .field(Field::state("concentration", "cells", "uM", "The substance in each cell"))
    }

    fn create(host: Host, settings: Settings) -> Result<Self> {
        settings.shares()?;
        let field = || host.buffer("the concentration", settings.cells.pow(2));
        let (concentration, next) = (field()?, field()?);
        let source = Source::default().file("step.cu", include_str!("step.cu"));
        let kernel = host.has_gpu().then(|| host.compile("starter", &source)?.kernel("step")).transpose()?;
        Ok(Self { host, settings, now: Time::ZERO, concentration, next, kernel })
    }

    fn configure(&mut self, settings: Settings) -> Result<()> {
        settings.shares().map(|_| self.settings = settings)
    }

    fn contents(&self) -> Contents {
        let Settings { cells, spacing, step, .. } = self.settings;
        let grid = Grid::regular([0.5 * spacing, 0.5 * spacing, 0.0], [spacing; 3], [cells, cells, 1], "um");
        let grid = Grid { centring: Centring::Cell, periodic: [true, true, false], ..grid };
        Contents::default().support("cells", Support::Grid(grid)).stepping(Stepping::Fixed(step)).settled()
    }

    fn field(&mut self, _name: &str) -> Result<View> {
        Ok(View::dense(&self.concentration, &[self.settings.cells, self.settings.cells, 1]))
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        while self.now < until {
            self.step()?;
            self.now = self.now + self.settings.step;
            if self.host.should_yield() {
                break;
            }
        }
        Ok(self.now)
    }

    fn save(&mut self) -> Result<Value> {
        let concentration = Value::vector(self.concentration.read()?);
        Ok(Value::map([
            ("version", 1.into_value()),
            ("time", self.now.into_value()),
            ("concentration", concentration),
        ]))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        let (version, now) = (state.extract::<i64>("version")?, state.extract("time")?);
        let values = state.extract::<Array>("concentration")?.to_vec();
        if version != 1 || values.len() != self.concentration.len() {
            return Err(Error::input("the state is from another version of the engine, or another grid"));
        }
        self.now = now;
        self.concentration.overwrite().map(|own| own.copy_from_slice(&values))
    }
}

consort_sdk::export_plugin!("starter", Starter; scripts = ["demo.rhai", "shared/shapes.rhai", "check/starter.rhai"]);
