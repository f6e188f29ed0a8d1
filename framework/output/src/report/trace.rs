//! A curve of any length in bounded memory, with its peaks kept.

use serde::{Deserialize, Serialize};

use crate::packed;

const MOST_STRETCHES: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    /// The lowest and the highest point of each stretch of 2^`doublings` points, as their number, x and y.
    #[serde(with = "packed::numbers")]
    stretches: Vec<[[f64; 3]; 2]>,
    doublings: u32,
    count: usize,
    /// The first point and the last.
    #[serde(with = "packed::numbers")]
    ends: Vec<[f64; 3]>,
}

impl Trace {
    pub fn push(&mut self, [x, y]: [f64; 2]) {
        if self.count >> self.doublings == MOST_STRETCHES {
            self.stretches = self.stretches.as_chunks().0.iter().map(|&[one, two]| join(one, two)).collect();
            self.doublings += 1;
        }
        let point = [self.count as f64, x, y];
        match self.stretches.get_mut(self.count >> self.doublings) {
            Some(stretch) => *stretch = join(*stretch, [point; 2]),
            None => self.stretches.push([point; 2]),
        }
        self.ends.truncate(1);
        self.ends.push(point);
        self.count += 1;
    }

    pub fn points(&self) -> Vec<[f64; 2]> {
        let mut points = [self.stretches.as_flattened(), &self.ends].concat();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        points.dedup_by_key(|point| point[0]);
        points.into_iter().map(|[_, x, y]| [x, y]).collect()
    }
}

fn join([low, high]: [[f64; 3]; 2], [lower, higher]: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
    [
        if lower[2] < low[2] || low[2].is_nan() { lower } else { low },
        if higher[2] > high[2] || high[2].is_nan() { higher } else { high },
    ]
}
