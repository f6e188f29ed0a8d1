//! A map's running mean, deviation, minimum and maximum over frames, in double precision.

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::ranks::{Ranks, Team};
use consort_sdk::simd::Real;
use consort_sdk::{Array, Buffer, ElementType, Error, Host, Result, Value, View};

use crate::gpu::{compile, kernel_file};

const CHUNK: usize = 1 << 14;

/// The fields, in the order in which each node keeps their values.
pub const FIELDS: [&str; 4] = ["mean", "deviation", "minimum", "maximum"];

pub struct Average {
    pub frames: usize,
    /// Mean, sum of squared deviations, minimum and maximum. Welford's update keeps the second accurate.
    nodes: Buffer<[f64; 4]>,
    deviation: Buffer<f64>,
}

impl Average {
    pub fn new(host: &Host, nodes: usize) -> Result<Self> {
        Ok(Self {
            frames: 0,
            nodes: host.buffer("the average map", nodes)?,
            deviation: host.buffer("the deviation map", nodes)?,
        })
    }

    /// Adds a frame, whose map starts `values`.
    pub fn add<T: Real>(&mut self, host: &Host, values: &mut Buffer<T>, on_gpu: bool) -> Result<()> {
        let (count, share) = (self.nodes.len(), 1.0 / (self.frames + 1) as f64);
        if on_gpu {
            let kernel =
                compile::<T>(host, Source::default(), kernel_file!("average.cu"))?.kernel("accumulate")?;
            kernel.launch(
                Launch::threads(count),
                &[Arg::read(values), Arg::value(&count), Arg::value(&share), Arg::update(&mut self.nodes)],
            )?;
        } else {
            host.parallel_each(
                self.nodes.update()?.chunks_mut(CHUNK).zip(values.read()?.chunks(CHUNK)),
                |_, (nodes, values)| {
                    for (node, value) in nodes.iter_mut().zip(values.iter().map(|value| value.to_f64())) {
                        let [mean, squares, least, greatest] =
                            if share == 1.0 { [value, 0.0, value, value] } else { *node };
                        let moved = mean + (value - mean) * share;
                        *node = [
                            moved,
                            squares + (value - mean) * (value - moved),
                            least.min(value),
                            greatest.max(value),
                        ];
                    }
                },
            );
        }
        self.frames += 1;
        Ok(())
    }

    /// Takes in each rank's `own` frames, by Chan's rule.
    pub fn merge(&mut self, ranks: &Ranks, mut own: Option<Self>) -> Result<()> {
        let counts = ranks.join(vec![own.as_ref().map_or(0, |own| own.frames)])?;
        let own = own.as_mut().map_or(Ok(&[][..]), |own| own.nodes.read())?;
        for (chunk, nodes) in self.nodes.update()?.chunks_mut(CHUNK).enumerate() {
            let mut before = self.frames as f64;
            for (theirs, &count) in
                ranks.gather(own.chunks(CHUNK).nth(chunk).unwrap_or_default())?.iter().zip(&counts)
            {
                let share = count as f64 / (before + count as f64);
                for (node, other) in nodes.iter_mut().zip(theirs) {
                    let ([mean, squares, least, greatest], gap) = (*node, other[0] - node[0]);
                    let merged = [
                        mean + gap * share,
                        squares + other[1] + gap * gap * before * share,
                        least.min(other[2]),
                        greatest.max(other[3]),
                    ];
                    *node = if before == 0.0 { *other } else { merged };
                }
                before += count as f64;
            }
        }
        self.frames += counts.iter().sum::<usize>();
        Ok(())
    }

    /// One of [`FIELDS`]. The deviation is the population's.
    pub fn view(&mut self, field: usize, [nx, ny, nz]: [usize; 3]) -> Result<View> {
        if FIELDS[field] != "deviation" {
            return Ok(View::strided(
                &self.nodes,
                ElementType::F64,
                field,
                &[nx, ny, nz],
                &[4 * ny * nz, 4 * nz, 4],
            ));
        }
        let frames = self.frames as f64;
        self.deviation
            .overwrite()?
            .iter_mut()
            .zip(self.nodes.read()?)
            .for_each(|(out, node)| *out = (node[1] / frames).sqrt());
        Ok(View::dense(&self.deviation, &[nx, ny, nz]))
    }

    pub fn save(&mut self) -> Result<Value> {
        let nodes = self.nodes.read()?;
        Ok(Value::map([
            ("frames", Value::Integer(self.frames as i64)),
            ("nodes", Value::Array(Array::new(nodes.as_flattened(), &[nodes.len(), 4]))),
        ]))
    }

    pub fn load(host: &Host, nodes: usize, mut state: Value) -> Result<Self> {
        let (mut average, values) = (Self::new(host, nodes)?, state.extract::<Vec<f64>>("nodes")?);
        if values.len() != 4 * nodes {
            return Err(Error::input("the state's average is of another map"));
        }
        average.nodes.overwrite()?.as_flattened_mut().copy_from_slice(&values);
        Ok(Self { frames: state.extract("frames")?, ..average })
    }
}
