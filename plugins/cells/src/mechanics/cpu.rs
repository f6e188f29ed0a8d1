//! The mechanics on the CPU's threads. Each writes only its own cells.

use std::sync::atomic::Ordering::Relaxed;

use consort_expr::cpu::Column;
use consort_expr::pairs::OnPairs;
use consort_sdk::bytemuck::{Pod, cast_slice, cast_slice_mut};
use consort_sdk::search::{Boxes, Coarse, Search};
use consort_sdk::{Buffer, Element, ElementType, Host, Result, vectorized};

use super::forces::{COINCIDENT, Forces, LANES, Sums, Totals, Values};
use super::lists::{CHUNK, CHUNKS_PER_TASK, List, Sorted, offset, widen};
use super::motion::{Findings, Motion, square};
use super::physics::Reach;
use super::{Device, Job, OBSERVED, Outcome, reference};
use crate::bonds::{Bonds, Link};
use crate::params::{Law, Method};
use crate::population::Population;

const TASK: usize = CHUNK * CHUNKS_PER_TASK;

pub struct Cpu {
    host: Host,
    search: Search,
    /// It holds the population's points while they are read beside its columns.
    held: Buffer<u8>,
    spare: Buffer<u8>,
    spare_moves: Buffer<u8>,
    coarse: Coarse,
    lists: Vec<List>,
    strengths: Vec<[f64; 4]>,
    /// Where each cell was when they were made, and how far from there it may go.
    anchors: Vec<[f64; 3]>,
    allowance: f64,
    /// Whether each cell moved in the last stage, and in this one.
    moved: [Vec<bool>; 2],
    bond_sums: Vec<Sums>,
}

fn column<'a>(all: &'a Population, name: &str, part: usize) -> Result<Values<'a>> {
    let each = all.strided(name, part).map(|own| own.on_host(&all.host, all.count)).transpose()?;
    Ok(each.map_or(Values::All(all.column(name).default[part]), Values::Each))
}

fn rows<T: Pod>(bytes: &[u8], count: usize) -> &[T] {
    cast_slice(&bytes[..count * size_of::<T>()])
}

/// A task's rows of a column, or none for each task if there is no such column.
fn shares<T: Pod>(
    buffer: Option<&mut Buffer<u8>>,
    count: usize,
) -> Result<impl Iterator<Item = Option<&mut [T]>>> {
    let all: &mut [T] = buffer.map_or(Ok(&mut [][..]), |own| {
        own.update().map(|own| cast_slice_mut(&mut own[..count * size_of::<T>()]))
    })?;
    Ok(all.chunks_mut(TASK).map(Some).chain(std::iter::repeat_with(|| None)))
}

/// Each cell's sums from the bonds, by slot. It gives those that are stretched past breaking.
fn bond_sums<T: Element>(
    all: &Population,
    bonds: &mut Bonds,
    forces: &Forces<T>,
    kept: &[[T; 4]],
    sums: &mut Vec<Sums>,
    findings: &Findings,
) -> Result<Vec<usize>> {
    sums.clear();
    if bonds.links.is_empty() {
        return Ok(Vec::new());
    } else if bonds.located_at.replace(all.changes.slots) != Some(all.changes.slots) {
        let (tags, slots) = (column(all, "bond tag", 0)?, bonds.slots.overwrite()?);
        slots.fill(0);
        (0..all.count)
            .filter(|&slot| tags.at(slot) != 0.0)
            .for_each(|slot| slots[tags.at(slot) as usize] = slot as u32 + 1);
    }
    sums.resize(all.count, Sums::default());
    let (slots, mut broken) = (bonds.slots.read()?, Vec::new());
    for (number, Link { tags, stiffness, rest, breaking }) in bonds.links.read()?.iter().enumerate() {
        let [Some(i), Some(j)] = tags.map(|tag| (slots[tag as usize] as usize).checked_sub(1)) else {
            continue;
        };
        let (d, square) = offset(forces.boxes, widen(&kept[i]), widen(&kept[j]));
        let (r, force) = (square.sqrt(), stiffness * (rest - square.sqrt()));
        if r > *breaking {
            broken.push(number);
        } else if force.abs() >= forces.physics.limit.wide {
            findings.fail(forces.ids.at(i).min(forces.ids.at(j)));
        } else {
            let ([x, y, z], length) =
                if square < COINCIDENT { (forces.hashed_direction(i, j), 1.0) } else { (d, r) };
            let terms = [x, y, z].map(|part| force * forces.physics.scale.wide / length * part);
            sums[i].add(terms);
            sums[j].add(terms.map(|term| -term));
        }
    }
    Ok(broken)
}

impl Cpu {
    pub fn new(host: &Host) -> Result<Self> {
        let (bytes, (coarse, lists, strengths, anchors, allowance, moved, bond_sums)) =
            (|| host.buffer("", 0), Default::default());
        let (search, held, spare, spare_moves) = (Search::new(host, false)?, bytes()?, bytes()?, bytes()?);
        Ok(Self {
            host: host.clone(),
            search,
            held,
            spare,
            spare_moves,
            coarse,
            lists,
            strengths,
            anchors,
            allowance,
            moved,
            bond_sums,
        })
    }

    fn holding<R>(
        &mut self,
        job: &mut Job,
        work: impl FnOnce(&mut Self, &mut Job) -> Result<R>,
    ) -> Result<R> {
        std::mem::swap(&mut job.all.points, &mut self.held);
        let result = work(self, job);
        std::mem::swap(&mut job.all.points, &mut self.held);
        result
    }

    fn boxes(&self, job: &Job) -> Boxes {
        if job.setting.method == Method::AllPairs || job.setting.law == Law::None {
            job.bare_boxes()
        } else {
            self.search.boxes
        }
    }

    /// Lists the held points, or else the sorted copy of them.
    fn list<T: Element>(&mut self, job: &Job, reach: &Reach, of_copy: bool) -> Result<()> {
        let (boxes, count, is_plain) =
            (self.boxes(job), job.all.count, job.setting.method == Method::AllPairs);
        let Search { starts, order, .. } = &mut self.search;
        let points: &[[T; 4]] = rows(if of_copy { self.spare.read()? } else { self.held.read()? }, count);
        let (order, groups) = (of_copy.then_some(order.read()?), column(job.all, "replicate", 0)?);
        let group = |i: usize| groups.at(order.map_or(i, |order| order[i] as usize)) as u32;
        if !is_plain || job.setting.law == Law::Custom {
            self.coarse.fill(&self.host, &boxes, points);
            Sorted {
                points,
                coarse: &self.coarse,
                boxes: &boxes,
                starts: (!is_plain).then_some(starts.read()?),
                group: &group,
            }
            .list(&self.host, &job.physics, reach, &mut self.lists);
        }
        self.allowance = if job.setting.method == Method::Lists { reach.allowance.wide } else { -1.0 };
        self.anchors.resize(if of_copy { 0 } else { count }, [0.0; 3]);
        self.host.parallel_each(
            self.anchors.chunks_mut(16 * TASK).zip(points.chunks(16 * TASK)),
            |_, (anchors, points)| {
                anchors
                    .iter_mut()
                    .zip(points)
                    .for_each(|(anchor, point)| *anchor = [0, 1, 2].map(|k| point[k].to_f64()));
            },
        );
        Ok(())
    }

    /// One stage from the held points into the spare ones or, with `observed`, the forces alone.
    fn stage<T: Element>(
        &mut self,
        job: &mut Job,
        mut displacement: Option<&mut Buffer<u8>>,
        observed: Option<&mut Buffer<u8>>,
    ) -> Result<Findings> {
        let (boxes, physics, findings, custom) =
            (self.boxes(job), job.stage(0), Findings::default(), job.custom()?);
        let (all, count, law) = (&*job.all, job.all.count, job.setting.law);
        let is_plain = job.setting.method == Method::AllPairs && law != Law::Custom;
        let is_copy = observed.is_some() && job.setting.method != Method::AllPairs && law != Law::None;
        let source = |name: &str| {
            job.source(name).map_or_else(|| column(all, name, 0), |value| Ok(Values::All(value)))
        };
        let vector = |name: &str, is_used: bool| {
            let values = all.column(name).values.as_ref().filter(|_| is_used);
            values.map(|own| own.strided(all.real, 0, 1).on_host(&all.host, 3 * count)).transpose()
        };
        let motion = Motion {
            physics,
            ids: column(all, "id", 0)?,
            mass: source("mass")?,
            adherence: source("adherence")?,
            movable: column(all, "movable", 0)?,
            drift: vector("own drift", job.drives.drift)?,
            jump: vector("own jump", job.jumps_in(0))?,
            last: vector("last move", true)?,
        };
        let [repulsion, adhesion, range, kind] =
            [source("repulsion")?, source("adhesion")?, source("adhesion_range")?, source("type")?];
        let (may_skip, groups) =
            (job.may_skip && !is_plain && job.bonds.links.is_empty(), column(all, "replicate", 0)?);

        self.spare.make_room("the cells' next positions", (count + 1) * size_of::<[T; 4]>())?;
        let has_history = all.is_kept("last move") && observed.is_none();
        self.spare_moves
            .make_room("the cells' last moves", if has_history { count * size_of::<[T; 3]>() } else { 0 })?;
        let kept: &[[T; 4]] = rows(self.held.read()?, count);
        let (points, next) =
            if is_copy { (rows(self.spare.read()?, count), None) } else { (kept, Some(&mut self.spare)) };
        let order = is_copy.then_some(self.search.order.read()?);
        self.strengths.resize(if job.varies() { count } else { 0 }, [0.0; 4]);
        self.host.parallel_each(self.strengths.chunks_mut(8 * TASK), |task, strengths| {
            for (own, i) in strengths.iter_mut().zip(task * 8 * TASK..) {
                let slot = order.map_or(i, |order| order[i] as usize);
                *own = [
                    repulsion.at(slot).sqrt(),
                    adhesion.at(slot).sqrt(),
                    0.5 * range.at(slot) * points[i][3].to_f64(),
                    kind.at(slot),
                ];
            }
        });
        let forces = Forces {
            law,
            physics: &physics,
            boxes: &boxes,
            points,
            order,
            ids: column(all, "id", 0)?,
            strengths: &self.strengths,
            observes: observed.is_some(),
            affinity: &job.setting.affinity,
            custom: custom.map(|bound| {
                // SAFETY: the sheet checked each slot, and no column that a law may read changes during a stage.
                let columns =
                    bound.slots.iter().map(|slot| slot.map(|slot| unsafe { Column::at(slot, true) }));
                (OnPairs::new(&bound.program, bound.slots.len()), columns.collect(), bound.uniforms)
            }),
        };
        let broken = bond_sums(all, job.bonds, &forces, kept, &mut self.bond_sums, &findings)?;
        self.moved.iter_mut().for_each(|moved| moved.resize(count, true));
        let (lists, bonded, anchors, allowance, [was_moved, moved]) =
            (&self.lists, &self.bond_sums, &self.anchors, self.allowance, &mut self.moved);
        let (was_moved, mut seen) =
            (&*was_moved, vec![[0.0; OBSERVED]; if observed.is_some() { count } else { 0 }]);

        let outputs = (shares::<[T; 4]>(next, count)?
            .zip(shares::<[T; 3]>(has_history.then_some(&mut self.spare_moves), count)?))
        .zip(shares::<[T; 3]>(displacement.take(), count)?)
        .zip(seen.chunks_mut(TASK).map(Some).chain(std::iter::repeat_with(|| None)));
        self.host.parallel_each(moved.chunks_mut(TASK).zip(outputs), |task, (moved, (((mut next, mut history), mut made), mut seen))| {
            for start in (0..moved.len()).step_by(CHUNK) {
                let (first, cells) = (task * TASK + start, CHUNK.min(moved.len() - start));
                let (mut totals, mut is_still) = (Totals { sums: [Sums::default(); CHUNK], contacts: [0.0; CHUNK] }, [false; CHUNK / LANES]);
                (0..cells.min(bonded.len())).for_each(|n| totals.sums[n] = bonded[forces.slot(first + n)]);
                if law != Law::None && !is_plain {
                    let list = &lists[first / CHUNK];
                    for (group, own) in was_moved[first..first + cells].chunks(LANES).enumerate().filter(|_| may_skip) {
                        is_still[group] = !own.contains(&true) && list.of(group * LANES..(group + 1) * LANES).iter().all(|&j| !was_moved[j as usize]);
                    }
                    forces.add(first, list, &is_still, &mut totals).into_iter().for_each(|slot| findings.fail(forces.ids.at(slot)));
                }
                let (unscale, mut farthest) = (1.0 / physics.scale.wide, 0f64);
                vectorized!(_ => for n in 0..cells {
                    let (i, own, mut force, mut counted) = (first + n, start + n, totals.sums[n].force(unscale), None);
                    // Both copies of a cell that stood still are the same.
                    if is_still[n / LANES] {
                        moved[own] = false;
                        continue;
                    } else if is_plain {
                        let (plain, own) = reference::forces_on(&forces, [&repulsion, &adhesion, &range, &kind, &groups], i);
                        (force, counted) = ([force[0] + plain[0], force[1] + plain[1], force[2] + plain[2]], Some(own));
                    }
                    if let Some(seen) = &mut seen {
                        let [crowding, contacts] = counted.unwrap_or([totals.sums[n].crowding(), totals.contacts[n]]);
                        seen[own] = [force[0], force[1], force[2], crowding, contacts];
                        continue;
                    }
                    let p = widen(&points[i]);
                    let [[x, y, z], remembered, by] = motion.apply::<T>(i, p, force, &findings);
                    moved[own] = (x != p[0]) | (y != p[1]) | (z != p[2]);
                    if let Some(next) = &mut next {
                        next[own] = [T::from_f64(x), T::from_f64(y), T::from_f64(z), points[i][3]];
                    }
                    if let Some(history) = &mut history {
                        (0..3).for_each(|k| history[own][k] = T::from_f64(remembered[k]));
                    }
                    if let Some(made) = &mut made {
                        let earlier = f64::from(u8::from(physics.weights[0].wide < 1.0));
                        (0..3).for_each(|k| made[own][k] = T::from_f64(earlier * made[own][k].to_f64() + by[k]));
                    }
                    if let Some(from) = anchors.get(i) {
                        let away = square(boxes.nearest_image([x - from[0], y - from[1], z - from[2]]));
                        farthest = if away > farthest { away } else { farthest };
                    }
                });
                if farthest.sqrt() > allowance {
                    findings.is_stale.store(true, Relaxed);
                }
            }
        });
        if let Some(observed) = observed {
            let rows: &mut [[f64; OBSERVED]] =
                cast_slice_mut(&mut observed.overwrite()?[..count * OBSERVED * 8]);
            seen.into_iter().enumerate().for_each(|(i, row)| rows[forces.slot(i)] = row);
        } else if findings.fault().is_none() {
            let links = job.bonds.links.update()?;
            broken.into_iter().for_each(|link| links[link].stiffness = 0.0);
        }
        Ok(findings)
    }
}

/// Calls a generic method with the population's type of real.
macro_rules! in_precision {
    ($job:ident, $own:ident.$method:ident($($argument:expr),*)) => {
        match $job.all.real {
            ElementType::F32 => $own.$method::<f32>($job, $($argument),*),
            _ => $own.$method::<f64>($job, $($argument),*),
        }
    };
}

impl Device for Cpu {
    fn rebuild(&mut self, job: &mut Job, reach: Reach, _: usize) -> Result<()> {
        if job.setting.method != Method::AllPairs {
            self.search.run(&job.all.for_search(), reach.radius(&job.physics), &mut self.spare)?;
            job.all.reorder(&mut self.search.order, &mut self.spare)?;
        }
        self.holding(job, |own, job| in_precision!(job, own.list(&reach, false)))
    }

    fn run(&mut self, job: &mut Job, _: usize) -> Result<Outcome> {
        let mut displacement = job.all.column_mut("displacement").values.take();
        let findings =
            self.holding(job, |own, job| in_precision!(job, own.stage(displacement.as_mut(), None)));
        job.all.column_mut("displacement").values = displacement;
        let findings = findings?;
        if let Some(id) = findings.fault() {
            return Ok(Outcome { fault: Some(id), is_stale: true, ..Outcome::default() });
        }
        job.accept_stage(&mut self.spare, &mut self.spare_moves);
        self.moved.swap(0, 1);
        let Findings { capped, is_stale, has_escapes, .. } = findings;
        Ok(Outcome {
            stages: 1,
            capped: capped.into_inner(),
            is_stale: is_stale.into_inner(),
            has_escapes: has_escapes.into_inner(),
            fault: None,
        })
    }

    fn observe(
        &mut self,
        job: &mut Job,
        reach: Reach,
        _: usize,
        rows: &mut Buffer<u8>,
    ) -> Result<Option<u64>> {
        let sorts = job.setting.method != Method::AllPairs && job.setting.law != Law::None;
        if sorts {
            self.search.run(&job.all.for_search(), reach.radius(&job.physics), &mut self.spare)?;
        }
        self.holding(job, |own, job| {
            (job.setting.law != Law::None)
                .then(|| in_precision!(job, own.list(&reach, sorts)))
                .transpose()?;
            in_precision!(job, own.stage(None, Some(rows))).map(|findings| findings.fault())
        })
    }
}
