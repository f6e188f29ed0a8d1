//! `heat`: ∂T/∂t = D∇²T + k(ambient − T) on a box of cubic cells, by explicit steps.
//!
//! It is small, yet has all that an engine needs to step, couple and restart, on the CPU and the GPU.

mod step;

use consort_sdk::gpu::{Kernel, Source};
use consort_sdk::manifest::{EngineManifest, Field};
use consort_sdk::{Array, Buffer, Centring, Contents, Engine, Error, Grid, Host, Param, Params, PerAxis};
use consort_sdk::{Result, Stepping, Support, Time, Value, View};

const FIELDS: [&str; 3] = ["temperature", "ambient", "energy"];

#[derive(Params)]
struct HeatParams {
    /// Cells along x, y and z
    #[param(min = 1, max = 1e9)]
    counts: PerAxis<usize>,
    /// A cell's edge; the box starts at the origin
    #[param(unit = "m", above = 0.0)]
    spacing: f64,
    /// Which axes wrap around; the other faces are insulated
    #[param(default = PerAxis([false; 3]))]
    periodic: PerAxis<bool>,
    /// The temperature at the start, and the first ambient one
    #[param(unit = "K", default = 293.15, min = 0.0)]
    initial: f64,
    /// Thermal diffusivity, D
    #[param(unit = "m^2/s", min = 0.0, changeable)]
    diffusivity: f64,
    /// The rate k at which each cell nears the ambient temperature
    #[param(unit = "1/s", default = 0.0, min = 0.0, changeable)]
    cooling: f64,
    /// Heat capacity by volume
    #[param(unit = "J/m^3/K", default = 1e6, above = 0.0)]
    capacity: f64,
    /// The time step; by default a round one within half the stable limit, and 1 s
    #[param(unit = "s", min = 1e-18)]
    step: Option<Time>,
    /// Take steps of half the stable limit, shortened to land on any time
    #[param(default = false)]
    adaptive: bool,
}

struct Heat {
    host: Host,
    params: HeatParams,
    stepping: Stepping,
    now: Time,
    /// By their places in [`FIELDS`].
    fields: [Buffer<f64>; 3],
    next: Buffer<f64>,
    kernel: Option<Kernel>,
}

/// The longest step, in seconds, that makes no new extremes. A fixed step must be within it.
fn stable_limit(params: &HeatParams, stepping: Stepping) -> Result<f64> {
    let axes = params.counts.0.iter().filter(|&&count| count > 1).count() as f64;
    let limit = 1.0 / (2.0 * axes * params.diffusivity / params.spacing.powi(2) + params.cooling);
    match stepping {
        Stepping::Fixed(step) if step.seconds() > limit * (1.0 + 1e-12) => {
            Err(Error::input(format!("a step of {step} is unstable: the limit is {limit:.3e} s"))
                .help("give a shorter `step`, or `adaptive: true`"))
        }
        _ if limit < 1e-15 => Err(Error::input("no step that the clock can count is stable")),
        _ => Ok(limit.min(1e9)),
    }
}

impl Engine for Heat {
    type Params = HeatParams;

    fn manifest() -> EngineManifest {
        EngineManifest::new("heat", "Heat diffusion on a grid: a small engine to learn from")
            .with_gpu()
            .field(Field::state("temperature", "cells", "K", "Each cell's temperature"))
            .field(Field::input("ambient", "cells", "K", "The temperature that `cooling` leads to"))
            .field(Field::requests("energy", "cells", "J", "Heat to add; withdrawals end at 0 K"))
    }

    fn create(host: Host, params: HeatParams) -> Result<Self> {
        let cells = params.counts.0.iter().fold(1usize, |cells, &count| cells.saturating_mul(count));
        if cells > i32::MAX as usize {
            return Err(Error::input("`counts` makes over two billion cells").parameter("counts"));
        }
        let limit = stable_limit(&params, Stepping::Adaptive)?;
        let stepping = match (params.adaptive, params.step) {
            (true, Some(_)) => return Err(Error::input("give `step` or `adaptive`, and not both")),
            (true, None) => Stepping::Adaptive,
            (false, Some(step)) => Stepping::Fixed(step),
            (false, None) => Stepping::Fixed(Time::round_step((0.5 * limit).min(1.0))?),
        };
        stable_limit(&params, stepping).map_err(|error| error.parameter("step"))?;
        let field = || host.buffer::<f64>("a field of `heat`", cells);
        let (mut fields, next) = ([field()?, field()?, field()?], field()?);
        fields[..2]
            .iter_mut()
            .try_for_each(|field| field.overwrite().map(|values| values.fill(params.initial)))?;
        let source = Source::default().file("heat/step.cu", include_str!("../../../../kernels/heat/step.cu"));
        let kernel =
            host.has_gpu().then(|| host.compile("heat/step", &source)?.kernel("step")).transpose()?;
        Ok(Self { host, params, stepping, now: Time::ZERO, fields, next, kernel })
    }

    fn configure(&mut self, params: HeatParams) -> Result<()> {
        stable_limit(&params, self.stepping).map(|_| self.params = params)
    }

    fn contents(&self) -> Contents {
        let HeatParams { counts, spacing, periodic, .. } = self.params;
        let grid = Grid::regular([0.5 * spacing; 3], [spacing; 3], counts.0, "m");
        let grid = Grid { centring: Centring::Cell, periodic: periodic.0, ..grid };
        Contents::default().support("cells", Support::Grid(grid)).stepping(self.stepping).settled()
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let place =
            FIELDS.iter().position(|&own| own == name).expect("the host asks only for declared fields");
        Ok(View::dense(&self.fields[place], &self.params.counts.0))
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let joules_per_kelvin = self.params.capacity * self.params.spacing.powi(3);
        if name == "energy" { self.step(0.0, joules_per_kelvin) } else { Ok(()) }
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        let longest = match self.stepping {
            Stepping::Fixed(step) => step,
            _ => Time::from_seconds(0.5 * stable_limit(&self.params, self.stepping)?)?,
        };
        while self.now < until {
            let step = longest.min(until - self.now);
            self.step(step.seconds(), 0.0)?;
            self.now = self.now + step;
            if self.host.should_yield() {
                break;
            }
        }
        Ok(self.now)
    }

    fn save(&mut self) -> Result<Value> {
        let mut state = vec![("version", Value::Integer(1)), ("time", self.now.into_value())];
        for (name, buffer) in FIELDS.into_iter().zip(&mut self.fields) {
            state.push((name, Value::Array(Array::new(buffer.read()?, &self.params.counts.0))));
        }
        Ok(Value::map(state))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        if state.extract::<i64>("version")? != 1 {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        for (name, buffer) in FIELDS.into_iter().zip(&mut self.fields) {
            let values: Array = state.extract(name)?;
            if values.shape() != self.params.counts.0 {
                return Err(Error::input(format!("the state is for a grid of {:?} cells", values.shape())));
            }
            buffer.overwrite()?.copy_from_slice(&values.to_vec());
        }
        state.extract("time").map(|time| self.now = time)
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(4 * 8 * self.next.len() as u64)
    }
}

consort_sdk::export_plugin!("heat", Heat);
