//! A model's time beside the simulation's.

use consort_sdk::{Error, Result, Stepping, Time, rounded};

use crate::binding::Model;
use crate::{Settings, units};

pub struct Clock {
    pub now: Time,
    pub stepping: Stepping,
    /// None for a model that does not tell the time.
    own: Option<Own>,
}

#[derive(Clone, Copy)]
struct Own {
    /// In the model's unit, as are the next two.
    start: f64,
    end: Option<f64>,
    step: Option<f64>,
    /// In that unit.
    seconds: f64,
    /// Whether it is told where to stop, and does not just take a step.
    is_told: bool,
}

impl Clock {
    pub fn of(model: &Model, settings: &Settings) -> Result<Self> {
        let step = model.number(|table| table.get_time_step).filter(|&step| step > 0.0);
        // A step that was kept in single precision stands for the decimal that it looks like.
        let step = step.map(|own| {
            if f64::from(own as f32) == own && own.fract() != 0.0 && (own * 65536.0).fract() != 0.0 {
                (own as f32).to_string().parse().unwrap_or(own)
            } else {
                own
            }
        });
        // Some models that have no clock give −1 for everything.
        let start =
            model.number(|table| table.get_current_time).filter(|&start| start != -1.0 || step.is_some());
        let own = start.map(|start| {
            let unit = settings.time_unit.clone().or_else(|| model.time_units()).unwrap_or_default();
            let seconds = units::seconds(&unit).ok_or_else(|| {
                Error::input(format!("the model counts time in `{unit}`, which is no known unit of time"))
                    .help("say what it means with `time_unit`, such as \"s\" or \"year\"")
            })?;
            let end = model.number(|table| table.get_end_time).filter(|&end| end > start);
            Ok::<_, Error>(Own {
                start,
                end,
                step,
                seconds,
                is_told: settings.adaptive || settings.step.is_some(),
            })
        });
        let own = own.transpose()?;
        let stepping = match (settings.adaptive, settings.step, own) {
            (true, Some(_), _) => return Err(Error::input("give `step` or `adaptive`, and not both")),
            (false, Some(step), _) => Stepping::Fixed(step),
            (true, None, Some(_)) => Stepping::Adaptive,
            (false, None, Some(Own { step: Some(step), seconds, .. })) => {
                Stepping::Fixed(Time::from_seconds(step * seconds)?)
            }
            (false, None, Some(_)) => {
                return Err(Error::input("the model does not tell its time step")
                    .help("give `step`, or `adaptive: true`"));
            }
            (_, None, None) => {
                return Err(Error::input("the model does not tell its time")
                    .help("say with `step` how long one of its updates stands for"));
            }
        };
        Ok(Self { now: Time::ZERO, stepping, own })
    }

    /// Takes one step or, if those are not fixed, goes all the way.
    pub fn step(&mut self, model: &mut Model, until: Time) -> Result<()> {
        let next = if let Stepping::Fixed(step) = self.stepping { self.now + step } else { until };
        let Some(Own { start, end, step, seconds, is_told }) = self.own else {
            return model
                .update()
                .map(|()| self.now = next)
                .ok_or_else(|| Error::failed("the model's `update` failed"));
        };
        let (wanted, step) =
            (start + next.seconds() / seconds, step.unwrap_or((next - self.now).seconds() / seconds));
        // A model may add up its steps in single precision.
        let slack = 1e-3 * step + 1e-6 * (wanted - start) + 1e-15 * wanted.abs();
        if let Some(end) = end.filter(|&end| wanted > end + slack) {
            return Err(Error::input(format!("the model ends at {} s", rounded((end - start) * seconds)))
                .help("run for less, or move its end in its `config` file"));
        }
        let (done, function) =
            if is_told { (model.update_until(wanted), "update_until") } else { (model.update(), "update") };
        done.ok_or_else(|| Error::failed(format!("the model's `{function}` failed")))?;
        let reached = model.number(|table| table.get_current_time).unwrap_or(f64::NAN);
        if (reached - wanted).abs() <= slack {
            self.now = next;
            return Ok(());
        }
        let message = format!(
            "after `{function}` the model's time is {}, and not {}",
            rounded(reached),
            rounded(wanted)
        );
        Err(Error::failed(message).help(if is_told {
            "leave out `adaptive`, and make any `step` a multiple of the model's own"
        } else {
            "a model whose steps vary needs `adaptive: true`"
        }))
    }
}
