//! One task on one tile. A row of eight points along z is a vector, so a tile has two halves of 64 rows.

use std::array::from_fn;
use std::ops::Range;

use consort_sdk::simd::{SimdFloat, prefetch};

use super::place::{Chunk, Lists, reached};
use crate::cell::{Vector, dot};
use crate::grid::levels::{Level, MIDDLE, TILE};
use crate::grid::plan::{FORCE_DEGREES, Plan, Run};
use crate::lanes::{Lanes, Row, Simd, all, exp, lanes};
use crate::polynomial::terms;

pub type Tile = [Row; 128];
pub const EMPTY: Tile = [Row([0.0; 8]); 128];

const STEPS: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
/// One more than the highest degree. Code with this many powers takes its degree at run time.
const ANY: usize = 19;

/// Calls `$function::<_, N>` with N the number of powers of a low degree, or else [`ANY`].
macro_rules! by_degree {
    ($degree:expr, $function:ident $arguments:tt) => {
        match $degree {
            0 => $function::<_, 1> $arguments,
            1 => $function::<_, 2> $arguments,
            2 => $function::<_, 3> $arguments,
            3 => $function::<_, 4> $arguments,
            4 => $function::<_, 5> $arguments,
            _ => $function::<_, ANY> $arguments,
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

/// A task on a tile: the Gaussian's factor and the variable w along x, y and the two halves of z.
struct Meeting<'a, S: Simd> {
    factors: [Lanes<S>; 4],
    variables: [Lanes<S>; 4],
    /// For each half, the planes that the task's sphere meets.
    planes: [Range<usize>; 2],
    weights: Option<&'a Tile>,
}

impl<'a> Scene<'a> {
    /// `origin` is the index of the tile's first point. `room` may take its points' weights.
    #[inline(always)]
    fn meet<S: Simd>(
        &self,
        simd: S,
        task: usize,
        image: [i32; 3],
        origin: [i32; 3],
        room: &'a mut Tile,
    ) -> Meeting<'a, S> {
        let (task, radius) = &self.lists.tasks[task];
        let run = &self.plan.runs[task.run as usize];
        let (level, skewed) = (&self.plan.levels[run.level as usize], self.plan.skewed);
        let low: Vector = from_fn(|k| f64::from(origin[k] - image[k] * level.full[k]) - task.centre[k]);
        let (mut factors, mut variables) = ([all(simd, 1.0); 4], [all(simd, 0.0); 4]);
        for (line, (axis, first)) in [(0, 0), (1, 0), (2, 0), (2, 8)].into_iter().enumerate() {
            let index = lanes(simd, STEPS) + f64::from(first);
            variables[line] = (index + low[axis]) * (level.planes[axis] * run.root);
            if !skewed {
                factors[line] = exp(simd, variables[line] * variables[line] * -4.0);
            } else if run.direct == 0 {
                let (middle, step): (Vector, _) = (from_fn(|k| low[k] + MIDDLE[k]), index - MIDDLE[axis]);
                let slope = step.mul_add(level.metric[axis][axis], 2.0 * dot(level.metric[axis], middle));
                factors[line] = exp(simd, step.mul_add(slope, level.square(middle) / 3.0) * -run.exponent);
            }
            if run.mask != 0 {
                let window = run.window[0][axis]..run.window[1][axis];
                factors[line] *= lanes(
                    simd,
                    from_fn(|lane| f64::from(window.contains(&(origin[axis] + first + lane as i32)))),
                );
            }
        }
        let reach = level.reach(*radius, run.rounded != 0);
        let gap = |axis: usize, first: f64| {
            (low[axis] + first).max(-7.0 - low[axis] - first).max(0.0) * level.planes[axis]
        };
        let mut planes = [0..0, 0..0];
        for (half, own) in planes.iter_mut().enumerate() {
            let [y, z] = [gap(1, 0.0), gap(2, 8.0 * half as f64)];
            let rest = reach * reach - if skewed { 0.0 } else { y * y + z * z };
            if rest >= 0.0 && z <= reach && origin[2] + TILE[2] / 2 * (half as i32) < level.counts[2] {
                let (steps, most) = (rest.sqrt() / level.planes[0], (level.counts[0] - origin[0]).min(8));
                *own =
                    (-low[0] - steps).ceil() as usize..((1.0 - low[0] + steps) as usize).min(most as usize);
            }
        }
        let weights = if run.direct != 0 {
            weigh_points(simd, (level, run, skewed), low, *radius, &planes, room);
            Some(&*room)
        } else {
            self.crossed.get(run.class as usize)
        };
        Meeting { factors, variables, planes, weights }
    }

    #[inline(always)]
    pub fn collocate<S: Simd>(&self, simd: S, chunk: &Chunk, coefficients: &[f64], sums: &mut Tile) {
        const AHEAD: usize = 4;
        let (origin, mut room) = (self.plan.levels[chunk.level].tile_origin(chunk.tile), EMPTY);
        let entries: Vec<_> = chunk.entries.clone().map(|index| self.lists.entry(index)).collect();
        let terms_of = |task: usize| {
            let task = &self.lists.tasks[task].0;
            let run = &self.plan.runs[task.run as usize];
            (
                run.first_term[0] as usize + task.rank as usize * terms(run.degree as usize),
                run.degree as usize,
            )
        };
        for (index, &(task, image)) in entries.iter().enumerate() {
            if let Some(far) = entries.get(index + 2 * AHEAD) {
                prefetch(self.lists.tasks[far.0..].as_ptr().addr());
                prefetch(coefficients[terms_of(entries[index + AHEAD].0).0..].as_ptr().addr());
            }
            let ((first, degree), meeting) =
                (terms_of(task), self.meet(simd, task, image, origin, &mut room));
            by_degree!(degree, add(simd, &meeting, degree, &coefficients[first..], sums));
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
        store: &dyn Fn(usize, f64),
    ) {
        let (mut found, mut sums, mut room) = (Vec::new(), Vec::new(), EMPTY);
        for &number in tasks {
            let (task, radius) = &self.lists.tasks[number as usize];
            let run = &self.plan.runs[task.run as usize];
            let (level, degree) =
                (&self.plan.levels[run.level as usize], run.degree as usize + kind * FORCE_DEGREES);
            reached(level, run, task.centre, *radius, &mut found);
            sums.clear();
            sums.resize(terms(degree), all(simd, 0.0));
            for &(tile, image) in &found {
                let meeting =
                    self.meet(simd, number as usize, image, from_fn(|k| tile[k] * TILE[k]), &mut room);
                by_degree!(
                    degree,
                    gather(simd, &meeting, degree, &tiles[level.tile_number(tile)], &mut sums)
                );
            }
            let first = run.first_term[kind] as usize + task.rank as usize * sums.len();
            for (slot, &sum) in sums.iter().enumerate() {
                store(first + slot, Row::of(sum).0.iter().sum());
            }
        }
    }
}

/// Zero outside a task's footprint if the mode is exact, and the whole Gaussian if it is skewed.
#[inline(always)]
fn weigh_points<S: Simd>(
    simd: S,
    (level, run, skewed): (&Level, &Run, bool),
    low: Vector,
    radius: f64,
    planes: &[Range<usize>; 2],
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
    for (half, planes) in planes.iter().enumerate() {
        let z = lanes(simd, STEPS) + (low[2] + 8.0 * half as f64);
        let steps: [f64; 8] = from_fn(|lane| outward(2, 8 * half + lane));
        for plane in planes.clone() {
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

impl<S: Simd> Meeting<'_, S> {
    /// The factor along one line, times each power of its variable.
    #[inline(always)]
    fn powers<const N: usize>(&self, line: usize, count: usize) -> [Row; N] {
        let (mut powers, mut next) = ([Row::default(); N], self.factors[line]);
        for power in &mut powers[..count] {
            (*power, next) = (Row::of(next), next * self.variables[line]);
        }
        powers
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are powers")]
fn add<S: Simd, const N: usize>(
    simd: S,
    meeting: &Meeting<S>,
    degree: usize,
    coefficients: &[f64],
    tile: &mut Tile,
) {
    let count = if N == ANY { degree + 1 } else { N };
    let coefficients = &coefficients[..terms(count - 1)];
    let (along_x, along_y) = (meeting.powers::<N>(0, count), meeting.powers::<N>(1, count));
    for (half, planes) in meeting.planes.iter().enumerate().filter(|own| !own.1.is_empty()) {
        let (mut flat, mut along_z, mut slot) = ([[all(simd, 0.0); N]; N], meeting.factors[2 + half], 0);
        for k in 0..count {
            for i in 0..count - k {
                for j in 0..count - k - i {
                    flat[i][j] = along_z.mul_add(coefficients[slot], flat[i][j]);
                    slot += 1;
                }
            }
            along_z *= meeting.variables[2 + half];
        }
        for x in planes.start..planes.end.min(8) {
            let mut lines = [all(simd, 0.0); N];
            for j in 0..count {
                for i in 0..count - j {
                    lines[j] = flat[i][j].mul_add(along_x[i].0[x], lines[j]);
                }
            }
            let rows = &mut tile[row(half, x, 0)..][..8];
            if let Some(weights) = meeting.weights {
                for (y, (own, weight)) in rows.iter_mut().zip(&weights[row(half, x, 0)..][..8]).enumerate() {
                    let mut sum = all(simd, 0.0);
                    for j in 0..count {
                        sum = lines[j].mul_add(along_y[j].0[y], sum);
                    }
                    *own = Row::of(sum.mul_add(weight.load(simd), own.load(simd)));
                }
            } else {
                for (y, own) in rows.iter_mut().enumerate() {
                    let mut sum = own.load(simd);
                    for j in 0..count {
                        sum = lines[j].mul_add(along_y[j].0[y], sum);
                    }
                    *own = Row::of(sum);
                }
            }
        }
    }
}

/// The adjoint of [`add`]. Each moment's lanes are still to be summed.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are powers")]
fn gather<S: Simd, const N: usize>(
    simd: S,
    meeting: &Meeting<S>,
    degree: usize,
    tile: &Tile,
    moments: &mut [Lanes<S>],
) {
    let count = if N == ANY { degree + 1 } else { N };
    let moments = &mut moments[..terms(count - 1)];
    let (along_x, along_y) = (meeting.powers::<N>(0, count), meeting.powers::<N>(1, count));
    for (half, planes) in meeting.planes.iter().enumerate().filter(|own| !own.1.is_empty()) {
        let mut flat = [[all(simd, 0.0); N]; N];
        for x in planes.start..planes.end.min(8) {
            let (mut lines, mut rows) = ([all(simd, 0.0); N], [all(simd, 0.0); 8]);
            for (own, value) in rows.iter_mut().zip(&tile[row(half, x, 0)..][..8]) {
                *own = value.load(simd);
            }
            if let Some(weights) = meeting.weights {
                for (own, weight) in rows.iter_mut().zip(&weights[row(half, x, 0)..][..8]) {
                    *own *= weight.load(simd);
                }
            }
            for j in 0..count {
                for y in 0..8 {
                    lines[j] = rows[y].mul_add(along_y[j].0[y], lines[j]);
                }
                for i in 0..count - j {
                    flat[i][j] = lines[j].mul_add(along_x[i].0[x], flat[i][j]);
                }
            }
        }
        let (mut along_z, mut slot) = (meeting.factors[2 + half], 0);
        for k in 0..count {
            for i in 0..count - k {
                for j in 0..count - k - i {
                    moments[slot] = along_z.mul_add(flat[i][j], moments[slot]);
                    slot += 1;
                }
            }
            along_z *= meeting.variables[2 + half];
        }
    }
}
