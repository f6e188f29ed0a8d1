//! Round values at which to draw lines. Each list rises, and lies strictly inside the values' range.

/// The share of values that may lie above a log scale. A nucleus's spike would take all its levels.
const SPIKES: f64 = 0.002;

fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
}

/// 1, 2 and 5 times the powers of ten, from 10^`power` up.
fn round_values(power: i32) -> impl DoubleEndedIterator<Item = f64> {
    (power..=307).flat_map(|power| [1.0, 2.0, 5.0].map(|factor| factor * 10f64.powi(power)))
}

/// At most `count`, evenly spaced.
pub fn linear(finite: &[f64], count: usize) -> Vec<f64> {
    let [low, high] = range(finite.iter().copied());
    // A range as small as this is rounding noise.
    if !((high - low).is_normal() && high - low > 1e-12 * low.abs().max(high.abs())) {
        return Vec::new();
    }
    let least = (high - low) / (count + 1) as f64;
    let multiples = |step: f64| -> Vec<f64> {
        let all = (0..=count + 2).map(|n| ((low / step).floor() + n as f64) * step);
        all.filter(|&level| low < level && level < high).collect()
    };
    let steps = round_values(least.log10().floor() as i32).filter(|&step| step >= least);
    let round = steps.map(multiples).find(|levels| levels.len() <= count).filter(|levels| !levels.is_empty());
    round.unwrap_or_else(|| (1..=count).map(|n| low + n as f64 * least).collect())
}

/// At most `count` of each sign, three to a decade, from the largest sizes down.
pub fn logarithmic(finite: &[f64], count: usize) -> Vec<f64> {
    let [low, high] = range(finite.iter().copied());
    let mut sizes: Vec<_> = finite.iter().map(|value| value.abs()).filter(|&size| size > 0.0).collect();
    let Some(last) = sizes.len().checked_sub(1) else { return Vec::new() };
    let top = *sizes.select_nth_unstable_by(last - (last as f64 * SPIKES) as usize, f64::total_cmp).1;
    let sizes = round_values(-307).rev().filter(|&size| size < top).take(count);
    let mut levels: Vec<_> =
        sizes.flat_map(|size| [-size, size]).filter(|&level| low < level && level < high).collect();
    levels.sort_by(f64::total_cmp);
    // Within a decade a log scale has too few round values, and is close to linear.
    if levels.len() < count.min(3) { linear(finite, count) } else { levels }
}
