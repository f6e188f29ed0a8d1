//! The tables of [`Op::Locate`](crate::Op::Locate): bins over a plane, each cut as finely as its triangles need.
//!
//! A table is 32-bit words: a [`Header`]; for each bin, the word at which its parts begin and how many lie along a side;
//! for each part, the word at which its candidates begin, and then the last one's end; and the candidates.
//! `kernels/host/tables.cuh` reads it too.

use consort_sdk::bytemuck::{Pod, Zeroable, from_bytes};

/// A triangle is so many numbers. The first six are its first corner, and by rows the matrix that takes
/// an offset from that to the weights of the other two.
pub const TRIANGLE: usize = 10;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Header {
    pub low: [f64; 2],
    pub bins_per_length: [f64; 2],
    pub counts: [u32; 2],
}

pub const HEADER_WORDS: usize = size_of::<Header>() / 4;

/// Of its part's candidates, the one that a place is deepest in or nearest to. Each part has one at least.
#[inline(always)]
pub(crate) fn locate(table: &[u32], triangles: &[f64], place: [f64; 2]) -> f64 {
    let header: &Header = from_bytes(consort_sdk::bytemuck::cast_slice(&table[..HEADER_WORDS]));
    let at = [0, 1].map(|k| (place[k] - header.low[k]) * header.bins_per_length[k]);
    let bin = [0, 1].map(|k| (at[k] as u32).min(header.counts[k] - 1));
    let entry = HEADER_WORDS + 2 * (bin[0] * header.counts[1] + bin[1]) as usize;
    let (first, side) = (table[entry], table[entry + 1]);
    let part = [0, 1].map(|k| (((at[k] - f64::from(bin[k])) * f64::from(side)) as u32).min(side - 1));
    let start = (first + part[0] * side + part[1]) as usize;
    let candidates = &table[table[start] as usize..table[start + 1] as usize];
    let (mut best, mut deepest) = (candidates[0], f64::NEG_INFINITY);
    for &candidate in candidates {
        let own = &triangles[TRIANGLE * candidate as usize..][..6];
        let [x, y] = [place[0] - own[0], place[1] - own[1]];
        let [u, v] = [own[2] * x + own[3] * y, own[4] * x + own[5] * y];
        let depth = [v, 1.0 - u - v].into_iter().fold(u, |least, own| if own < least { own } else { least });
        if depth >= 0.0 {
            return candidate.into();
        } else if depth > deepest {
            (best, deepest) = (candidate, depth);
        }
    }
    best.into()
}
