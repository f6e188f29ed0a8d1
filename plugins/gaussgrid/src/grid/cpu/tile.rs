//! The tasks on the tiles. A row of eight points along z is a vector, so a tile has two halves of 64 rows.

use std::array::from_fn;

use consort_sdk::simd::{SimdBase, SimdFloat, SimdMask, prefetch};

use super::place::{Chunk, Lists, reached};
use crate::cell::{Vector, dot};
use crate::grid::levels::{Level, MIDDLE, TILE};
use crate::grid::plan::{FORCE_DEGREES, Plan, Run};
use crate::lanes::{Lanes, Row, Simd, all, exp, lanes};
use crate::polynomial::terms;

pub type Tile = [Row; 128];
pub const EMPTY: Tile = [Row([0.0; 8]); 128];

const STEPS: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
/// The meetings that are worked out before any is used, so that their exponentials overlap.
const AT_ONCE: usize = 16;
/// One more than the highest degree. Code with this many powers takes its degree at run time.
const ANY: usize = 19;

/// Calls `$function::<_, N, WEIGHTED>` with N the number of powers of a low degree, or else [`ANY`].
macro_rules! by_degree {
    ($degree:expr, $weights:expr, $function:ident $arguments:tt) => {
        match ($degree, $weights.is_some()) {
            (0, false) => $function::<_, 1, false> $arguments,
            (1, false) => $function::<_, 2, false> $arguments,
            (2, false) => $function::<_, 3, false> $arguments,
            (3, false) => $function::<_, 4, false> $arguments,
            (4, false) => $function::<_, 5, false> $arguments,
            (0, true) => $function::<_, 1, true> $arguments,
            (1, true) => $function::<_, 2, true> $arguments,
            (2, true) => $function::<_, 3, true> $arguments,
            (3, true) => $function::<_, 4, true> $arguments,
            (4, true) => $function::<_, 5, true> $arguments,
            _ => $function::<_, ANY, true> $arguments,
        }
    };
}

#[inline(always)]
pub fn row(half: usize, x: usize, y: usize) -> usize {
    (half * 8 + x) * 8 + y
}

/// What a skewed Gaussian has beyond its factors along the three axes.
pub fn crossed(level: &Level, run: &Run) -> Tile {
    from_fn(|row| {
        Row(from_fn(|lane| {
            let [x, y, z] = [row / 8 % 8, row % 8, row / 64 * 8 + lane].map(|index| index as f64);
            let ([x, y, z], metric) = ([x - MIDDLE[0], y - MIDDLE[1], z - MIDDLE[2]], &level.metric);
            (-2.0 * run.exponent * (metric[0][1] * x * y + metric[0][2] * x * z + metric[1][2] * y * z)).exp()
        }))
    })
}

pub struct Scene<'a> {
    pub plan: &'a Plan,
    pub lists: &'a Lists,
    pub crossed: &'a [Tile],
}

/// A task on a tile.
#[derive(Clone, Copy, Default)]
struct Meeting {
    /// The Gaussian's factor, and the variable w, along x, y and the two halves of z.
    factors: [Row; 4],
    variables: [Row; 4],
    /// The steps from the centre to the tile's first point.
    low: Vector,
    /// For each half, a bit for each plane that the task's sphere meets.
    planes: [u8; 2],
}

#[inline(always)]
fn bits(mut all: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || (all != 0).then(|| (all.trailing_zeros() as usize % 8, all &= all - 1).0))
}

impl Scene<'_> {
    /// `origin` is the index of the tile's first point.
    #[inline(always)]
    fn meet<S: Simd>(&self, simd: S, task: usize, image: [i32; 3], origin: [i32; 3], meeting: &mut Meeting) {
        let (task, radius) = &self.lists.tasks[task];
        let run = &self.plan.runs[task.run as usize];
        let (level, skewed) = (&self.plan.levels[run.level as usize], self.plan.skewed);
        let low: Vector = from_fn(|k| f64::from(origin[k] - image[k] * level.full[k]) - task.centre[k]);
        let (near, far) = (lanes(simd, STEPS), lanes(simd, STEPS) + 8.0);
        let steps = level.planes.map(|step| step * run.root);
        let w = [
            (near + low[0]) * steps[0],
            (near + low[1]) * steps[1],
            (near + low[2]) * steps[2],
            (far + low[2]) * steps[2],
        ];
        let mut logs = [w[0] * w[0] * -4.0, w[1] * w[1] * -4.0, w[2] * w[2] * -4.0, w[3] * w[3] * -4.0];
        if skewed {
            let middle: Vector = from_fn(|k| low[k] + MIDDLE[k]);
            let (base, exponent) =
                (level.square(middle) / 3.0, if run.direct == 0 { run.exponent } else { 0.0 });
            for (log, (axis, index)) in logs.iter_mut().zip([(0, near), (1, near), (2, near), (2, far)]) {
                let step = index - MIDDLE[axis];
                let slope = step.mul_add(level.metric[axis][axis], 2.0 * dot(level.metric[axis], middle));
                *log = step.mul_add(slope, base) * -exponent;
            }
        }
        meeting.factors = [
            Row::of(exp(simd, logs[0])),
            Row::of(exp(simd, logs[1])),
            Row::of(exp(simd, logs[2])),
            Row::of(exp(simd, logs[3])),
        ];
        meeting.variables = [Row::of(w[0]), Row::of(w[1]), Row::of(w[2]), Row::of(w[3])];
        if run.mask != 0 {
            for (factors, (axis, first)) in meeting.factors.iter_mut().zip([(0, 0), (1, 0), (2, 0), (2, 8)]) {
                for (index, factor) in (origin[axis] + first..).zip(&mut factors.0) {
                    *factor *= f64::from((run.window[0][axis]..run.window[1][axis]).contains(&index));
                }
            }
        }
        let reach = (level.reach(*radius, run.rounded != 0) * run.root).powi(2);
        let gap = |axis: usize, first: f64| {
            let beyond = (low[axis] + first + 3.5).abs() - 3.5;
            (0.5 * (beyond + beyond.abs()) * steps[axis]).powi(2)
        };
        let within = (1u32 << (level.counts[0] - origin[0]).min(8)) - 1;
        for (half, planes) in meeting.planes.iter_mut().enumerate() {
            let (y, z) = (gap(1, 0.0), gap(2, 8.0 * half as f64));
            let met = (w[0] * w[0]).simd_le(if skewed { reach } else { reach - y - z }).to_bitmask() as u32;
            *planes = (met & within) as u8
                * u8::from((z <= reach) & (origin[2] + 8 * (half as i32) < level.counts[2]));
        }
        meeting.low = low;
    }

    /// What each point is multiplied by, beyond the factors. `room` may take them.
    #[inline(always)]
    fn weights<'a, S: Simd>(
        &'a self,
        simd: S,
        task: usize,
        run: &Run,
        meeting: &Meeting,
        room: &'a mut Tile,
    ) -> Option<&'a Tile> {
        if run.direct == 0 {
            return self.crossed.get(run.class as usize);
        }
        let place = (&self.plan.levels[run.level as usize], run, self.plan.skewed);
        weigh_points(simd, place, meeting.low, self.lists.tasks[task].1, meeting.planes, room);
        Some(room)
    }

    #[inline(always)]
    pub fn collocate<S: Simd>(&self, simd: S, chunk: &Chunk, coefficients: &[f64], sums: &mut Tile) {
        let (origin, mut room) = (self.plan.levels[chunk.level].tile_origin(chunk.tile), EMPTY);
        let (entries, mut meetings) = (self.lists.entries(chunk), [Meeting::default(); AT_ONCE]);
        let terms_of = |task: usize| {
            let task = &self.lists.tasks[task].0;
            let run = &self.plan.runs[task.run as usize];
            (
                run,
                &coefficients[run.first_term[0] as usize + task.rank as usize * terms(run.degree as usize)..],
            )
        };
        for (number, some) in entries.chunks(AT_ONCE).enumerate() {
            for (&(task, image), meeting) in some.iter().zip(&mut meetings) {
                prefetch(terms_of(task).1.as_ptr().addr());
                self.meet(simd, task, image, origin, meeting);
            }
            for (index, (&(task, _), meeting)) in some.iter().zip(&meetings).enumerate() {
                if let Some(next) = entries.get((number + 1) * AT_ONCE + index) {
                    prefetch(self.lists.tasks[next.0..].as_ptr().addr());
                }
                let (run, own) = terms_of(task);
                let (weights, degree) =
                    (self.weights(simd, task, run, meeting, &mut room), run.degree as usize);
                by_degree!(degree, weights, add(simd, meeting, weights, degree, own, sums));
            }
        }
    }

    /// Gives `store` the place and the value of each moment of these tasks. `kind` is 1 for the forces' degrees.
    #[inline(always)]
    pub fn integrate<S: Simd>(
        &self,
        simd: S,
        tasks: &[u32],
        tiles: &[Tile],
        kind: usize,
        store: impl Fn(usize, f64),
    ) {
        let (mut found, mut sums, mut room) = (Vec::new(), Vec::new(), EMPTY);
        let mut meetings = [Meeting::default(); AT_ONCE];
        for (index, &number) in tasks.iter().enumerate() {
            prefetch(self.lists.tasks[*tasks.get(index + 1).unwrap_or(&0) as usize..].as_ptr().addr());
            let (task, radius) = &self.lists.tasks[number as usize];
            let run = &self.plan.runs[task.run as usize];
            let (level, degree) =
                (&self.plan.levels[run.level as usize], run.degree as usize + kind * FORCE_DEGREES);
            reached(level, run, task.centre, *radius, &mut found);
            sums.clear();
            sums.resize(terms(degree), all(simd, 0.0));
            for some in found.chunks(AT_ONCE) {
                for (&(tile, image), meeting) in some.iter().zip(&mut meetings) {
                    self.meet(simd, number as usize, image, from_fn(|k| tile[k] * TILE[k]), meeting);
                }
                for (&(tile, _), meeting) in some.iter().zip(&meetings) {
                    let (weights, tile) = (
                        self.weights(simd, number as usize, run, meeting, &mut room),
                        &tiles[level.tile_number(tile)],
                    );
                    by_degree!(degree, weights, gather(simd, meeting, weights, degree, tile, &mut sums));
                }
            }
            let first = run.first_term[kind] as usize + task.rank as usize * sums.len();
            for (slot, &sum) in sums.iter().enumerate() {
                store(first + slot, Row::of(sum).0.iter().sum());
            }
        }
    }
}

/// Zero outside a task's footprint if the method is exact, and the whole Gaussian if it is skewed.
#[inline(always)]
fn weigh_points<S: Simd>(
    simd: S,
    (level, run, skewed): (&Level, &Run, bool),
    low: Vector,
    radius: f64,
    planes: [u8; 2],
    weights: &mut Tile,
) {
    // CP2K counts steps from the nearest face of the grid cell that holds the centre.
    let outward = |axis: usize, index: usize| {
        let from_corner = (low[axis] + index as f64).ceil();
        if from_corner > 0.0 { from_corner - 1.0 } else { -from_corner }
    };
    let square = |axis: usize, steps: f64| (steps * level.planes[axis]).powi(2);
    let fits = |axis: usize, steps: f64, rest: f64| (steps == 0.0) | (square(axis, steps - 1e-8) <= rest);
    let (whole, metric) = (level.rounded(radius).powi(2), &level.metric);
    for (half, planes) in planes.into_iter().enumerate() {
        let z = lanes(simd, STEPS) + (low[2] + 8.0 * half as f64);
        let steps: [f64; 8] = from_fn(|lane| outward(2, 8 * half + lane));
        for plane in bits(planes) {
            for line in 0..8 {
                let own = &mut weights[row(half, plane, line)];
                if run.rounded != 0 {
                    let (x, y) = (outward(0, plane), outward(1, line));
                    for (own, z) in own.0.iter_mut().zip(steps) {
                        let rest = whole - square(2, z);
                        *own =
                            f64::from(fits(2, z, whole) & fits(1, y, rest) & fits(0, x, rest - square(1, y)));
                    }
                    continue;
                }
                let flat = [low[0] + plane as f64, low[1] + line as f64, 0.0];
                let squares =
                    z.mul_add(z.mul_add(metric[2][2], 2.0 * dot(metric[2], flat)), level.square(flat));
                *own = Row::of(if skewed { exp(simd, squares * -run.exponent) } else { all(simd, 1.0) });
                for (own, square) in own.0.iter_mut().zip(Row::of(squares).0) {
                    *own *= f64::from(square <= radius * radius);
                }
            }
        }
    }
}

impl Meeting {
    /// The factor along one line, times each power of its variable.
    #[inline(always)]
    fn powers<S: Simd, const N: usize>(&self, simd: S, line: usize, count: usize) -> [Row; N] {
        let (mut powers, mut next) = ([Row::default(); N], self.factors[line].load(simd));
        for power in &mut powers[..count] {
            (*power, next) = (Row::of(next), next * self.variables[line].load(simd));
        }
        powers
    }
}

/// Adds a task's polynomial times its Gaussian to a tile. Without `WEIGHTED` there are no weights.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are powers")]
fn add<S: Simd, const N: usize, const WEIGHTED: bool>(
    simd: S,
    meeting: &Meeting,
    weights: Option<&Tile>,
    degree: usize,
    coefficients: &[f64],
    tile: &mut Tile,
) {
    let count = if N == ANY { degree + 1 } else { N };
    let coefficients = &coefficients[..terms(count - 1)];
    let (along_x, along_y) = (meeting.powers::<S, N>(simd, 0, count), meeting.powers::<S, N>(simd, 1, count));
    for half in 0..2 {
        let (mut flat, mut along_z, mut slot) =
            ([[all(simd, 0.0); N]; N], meeting.factors[2 + half].load(simd), 0);
        for k in 0..count {
            for i in 0..count - k {
                for j in 0..count - k - i {
                    flat[i][j] = along_z.mul_add(coefficients[slot], flat[i][j]);
                    slot += 1;
                }
            }
            along_z *= meeting.variables[2 + half].load(simd);
        }
        for x in bits(meeting.planes[half]) {
            let mut lines = [all(simd, 0.0); N];
            for j in 0..count {
                for i in 0..count - j {
                    lines[j] = flat[i][j].mul_add(along_x[i].0[x], lines[j]);
                }
            }
            for y in 0..8 {
                let own = &mut tile[row(half, x, y)];
                let weight = weights.filter(|_| WEIGHTED).map(|weights| &weights[row(half, x, y)]);
                let mut sum = if weight.is_some() { all(simd, 0.0) } else { own.load(simd) };
                for j in 0..count {
                    sum = lines[j].mul_add(along_y[j].0[y], sum);
                }
                *own = Row::of(if let Some(weight) = weight {
                    sum.mul_add(weight.load(simd), own.load(simd))
                } else {
                    sum
                });
            }
        }
    }
}

/// The adjoint of [`add`]. Each moment's lanes are still to be summed.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are powers")]
fn gather<S: Simd, const N: usize, const WEIGHTED: bool>(
    simd: S,
    meeting: &Meeting,
    weights: Option<&Tile>,
    degree: usize,
    tile: &Tile,
    moments: &mut [Lanes<S>],
) {
    let count = if N == ANY { degree + 1 } else { N };
    let moments = &mut moments[..terms(count - 1)];
    let (along_x, along_y) = (meeting.powers::<S, N>(simd, 0, count), meeting.powers::<S, N>(simd, 1, count));
    for half in 0..2 {
        let mut flat = [[all(simd, 0.0); N]; N];
        for x in bits(meeting.planes[half]) {
            let mut lines = [all(simd, 0.0); N];
            for y in 0..8 {
                let mut value = tile[row(half, x, y)].load(simd);
                if let Some(weights) = weights.filter(|_| WEIGHTED) {
                    value *= weights[row(half, x, y)].load(simd);
                }
                for j in 0..count {
                    lines[j] = value.mul_add(along_y[j].0[y], lines[j]);
                }
            }
            for j in 0..count {
                for i in 0..count - j {
                    flat[i][j] = lines[j].mul_add(along_x[i].0[x], flat[i][j]);
                }
            }
        }
        let (mut along_z, mut slot) = (meeting.factors[2 + half].load(simd), 0);
        for k in 0..count {
            for i in 0..count - k {
                for j in 0..count - k - i {
                    moments[slot] = along_z.mul_add(flat[i][j], moments[slot]);
                    slot += 1;
                }
            }
            along_z *= meeting.variables[2 + half].load(simd);
        }
    }
}
