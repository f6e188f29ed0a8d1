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
        let place = (strength + 1.0) * 3.0;
        let below = (place as usize).min(RAMP.len() - 2);
        std::array::from_fn(|k| {
            (RAMP[below][k] + (RAMP[below + 1][k] - RAMP[below][k]) * (place - below as f64)).round() as u8
        })
    }
}
