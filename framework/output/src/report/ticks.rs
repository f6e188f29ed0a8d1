//! Marks along an axis: each one's share of the way along, and its text.

use consort_formats::number;
use jiff::Timestamp;

use crate::record::calendar;

pub type Ticks = Vec<(f64, String)>;

const DAY: f64 = 86_400.0;

fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|factor| factor * decade)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * decade)
}

fn multiples([from, to]: [f64; 2], step: f64, text: impl Fn(f64) -> String) -> Ticks {
    let first = (from.min(to) / step).ceil();
    let values = (0..20).map(|n| (first + f64::from(n)) * step).take_while(|&value| value <= from.max(to));
    values.map(|value| ((value - from) / (to - from), text(value))).collect()
}

/// At most about `count` round values.
pub fn linear(edges: [f64; 2], count: f64) -> Ticks {
    multiples(edges, round_step((edges[1] - edges[0]).abs() / count), |value| number::rounded(value, 12))
}

/// For `edges` that are powers of ten.
pub fn logarithmic(edges: [f64; 2], count: f64) -> Ticks {
    let [from, to] = edges;
    let place = |value: f64| ((value.log10() - from) / (to - from), number::rounded(value, 12));
    if to - from > 2.5 {
        return multiples(edges, round_step((to - from) / count).max(1.0), |power| {
            place(10f64.powf(power)).1
        });
    }
    let values: Vec<_> = if to - from > 0.9 {
        (0..4)
            .flat_map(|n| [1.0, 2.0, 5.0].map(|factor| factor * 10f64.powf(from.floor() + f64::from(n))))
            .collect()
    } else {
        let [low, high] = edges.map(|power| 10f64.powf(power));
        linear([low, high], count).iter().map(|(share, _)| low + share * (high - low)).collect()
    };
    values.into_iter().map(place).filter(|(share, _)| (0.0..=1.0).contains(share)).collect()
}

/// Round dates for seconds after `start`. None where seconds say more, or dates run out.
pub fn dates(start: Timestamp, edges: [f64; 2], count: f64) -> Option<Ticks> {
    let [from, to] = edges.map(|seconds| Some(calendar::date(start, seconds)?.as_duration().as_secs_f64()));
    let edges = [from?, to?];
    let least = Some((edges[1] - edges[0]) / count).filter(|&least| least > 0.5)?;
    let steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
    let step = steps.map(f64::from).into_iter().find(|&step| step >= least);
    let step = step.unwrap_or_else(|| DAY * round_step(least / DAY));
    let format = match step {
        DAY.. => "%Y-%m-%d",
        60.0.. => "%b %-d %H:%M",
        _ => "%H:%M:%S",
    };
    let text = |seconds| Timestamp::from_second(seconds as i64).map(|date| date.strftime(format).to_string());
    Some(multiples(edges, step, |seconds| text(seconds).unwrap_or_default()))
}

/// The unit in which times up to `seconds` are short numbers, and its length in seconds.
pub fn time_unit(seconds: f64) -> (&'static str, f64) {
    let long = [("day", DAY), ("h", 3600.0), ("min", 60.0)].into_iter().find(|unit| seconds >= 3.0 * unit.1);
    let short = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9), ("ps", 1e-12), ("fs", 1e-15)];
    long.or(short.into_iter().find(|unit| seconds >= unit.1)).unwrap_or(short[0])
}
