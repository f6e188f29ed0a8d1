//! Values as colours: red below zero and blue above, as molecular viewers have it.

/// From the most negative, through zero, to the most positive.
const RAMP: [[f64; 3]; 7] = [
    [120.0, 10.0, 35.0],
    [200.0, 65.0, 55.0],
    [245.0, 170.0, 135.0],
    [250.0, 250.0, 248.0],
    [150.0, 200.0, 225.0],
    [55.0, 130.0, 190.0],
    [10.0, 50.0, 105.0],
];
/// From low to high, for values of one sign, where zero marks nothing.
const RISING: [[f64; 3]; 7] = [
    [25.0, 20.0, 70.0],
    [50.0, 65.0, 135.0],
    [35.0, 115.0, 150.0],
    [40.0, 160.0, 140.0],
    [115.0, 195.0, 100.0],
    [195.0, 212.0, 65.0],
    [255.0, 218.0, 55.0],
];
const NO_VALUE: [u8; 3] = [150, 150, 150];

/// The share of values at each end that lies beyond the scale. A few spikes would wash out the rest.
const CLIPPED: f64 = 0.01;

pub struct Scale {
    pub low: f64,
    pub high: f64,
}

impl Scale {
    pub fn fit(values: impl Iterator<Item = f64>) -> Self {
        let mut finite: Vec<_> = values.filter(|value| value.is_finite()).collect();
        if finite.is_empty() {
            return Self { low: -1.0, high: 1.0 };
        }
        let (skipped, last) = ((finite.len() as f64 * CLIPPED) as usize, finite.len() - 1);
        let [low, high] =
            [skipped, last - skipped].map(|rank| *finite.select_nth_unstable_by(rank, f64::total_cmp).1);
        match low {
            _ if low < high => Self { low, high },
            0.0 => Self { low: -1.0, high: 1.0 },
            _ => Self { low: low.min(0.0), high: high.max(0.0) },
        }
    }

    /// Equal sizes of either sign look equally strong. Values of one sign use their whole half of the ramp.
    pub fn colour(&self, value: f64) -> [u8; 3] {
        if value.is_nan() {
            return NO_VALUE;
        }
        let palest = 0f64.clamp(self.low, self.high);
        let strength =
            (value.clamp(self.low, self.high) - palest) / (self.high - palest).max(palest - self.low);
        blend(&RAMP, (strength + 1.0) / 2.0)
    }

    /// The scale for a film. It clips less, since a front or a plume may be a small part of all the frames.
    pub fn fit_frames(values: impl Iterator<Item = f64>) -> Self {
        let mut finite: Vec<_> = values.filter(|value| value.is_finite()).collect();
        let Some(last) = finite.len().checked_sub(1) else { return Self { low: 0.0, high: 1.0 } };
        for skipped in [finite.len() / 1000, 0] {
            let [low, high] =
                [skipped, last - skipped].map(|rank| *finite.select_nth_unstable_by(rank, f64::total_cmp).1);
            if low < high {
                return Self { low, high };
            }
        }
        Self::fit(finite.into_iter())
    }

    /// A film's colour at a share of the way from `low` to `high`. A slight undershoot is no second sign.
    pub fn shade(&self, share: f64) -> [u8; 3] {
        if (-self.low).min(self.high) > 0.05 * (self.high - self.low) {
            self.colour(self.low + share * (self.high - self.low))
        } else {
            blend(&RISING, share)
        }
    }
}

/// For lines on white at these rising levels. They darken away from zero, or rise in hue if none is negative.
pub fn of_levels(levels: &[f64]) -> Vec<[u8; 3]> {
    let below = levels.partition_point(|&level| level < 0.0);
    let above = levels.len() - levels.partition_point(|&level| level <= 0.0);
    let strength = |rank: usize, count: usize| 0.2 + 0.3 * (count - rank) as f64 / count as f64;
    let colour = |(rank, &level): (usize, &f64)| match level {
        _ if below == 0 => blend(&RISING, 0.85 * rank as f64 / levels.len() as f64),
        0.0 => NO_VALUE,
        ..0.0 => blend(&RAMP, 0.5 - strength(rank, below)),
        _ => blend(&RAMP, 0.5 + strength(levels.len() - 1 - rank, above)),
    };
    levels.iter().enumerate().map(colour).collect()
}

fn blend(ramp: &[[f64; 3]; 7], share: f64) -> [u8; 3] {
    let place = share * 6.0;
    let below = (place as usize).min(ramp.len() - 2);
    std::array::from_fn(|k| {
        (ramp[below][k] + (ramp[below + 1][k] - ramp[below][k]) * (place - below as f64)).round() as u8
    })
}
