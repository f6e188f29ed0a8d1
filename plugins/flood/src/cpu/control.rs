//! The twin of `kernels/flood/control.cuh`.

use consort_sdk::bytemuck::Zeroable;

use super::Job;
use super::openings::{entry_depth, shared_weight};
use crate::model::*;

pub fn book(tally: &mut Tally, gained: f64) {
    let way = usize::from(gained < 0.0);
    let (before, term) = (tally.sums[way], gained.abs() + tally.rests[way]);
    (tally.sums[way], tally.rests[way]) = (before + term, term - ((before + term) - before));
}

impl Job<'_> {
    /// A curve's mean and its peak between two places.
    fn over(&self, curve: Curve, from: f64, to: f64) -> [f64; 2] {
        let (count, row) = (curve.count as usize, |n: usize| self.m.rows.get(curve.first as usize + n));
        if count < 2 {
            return [if count == 1 { row(0)[1] } else { 0.0 }; 2];
        }
        let shift =
            if curve.period > 0.0 { ((from - row(0)[0]) / curve.period).floor() * curve.period } else { 0.0 };
        let (mut from, mut to, mut sum, mut length, mut peak) =
            (from - shift, to - shift, 0.0, 0.0, f64::MIN);
        loop {
            let (mut next, mut end) = (0, count);
            while next < end {
                if row(next.midpoint(end))[0] <= from {
                    next = next.midpoint(end) + 1
                } else {
                    end = next.midpoint(end)
                }
            }
            let (a, b) = (row(next.max(1) - 1), row(next.min(count - 1)));
            let (end, slope) = (
                if next < count { b[0].min(to) } else { to },
                if b[0] > a[0] { (b[1] - a[1]) / (b[0] - a[0]) } else { 0.0 },
            );
            let (first, last) = (a[1] + slope * (from - a[0]), a[1] + slope * (end - a[0]));
            (sum, length, peak) =
                (sum + first.midpoint(last) * (end - from), length + (end - from), peak.max(first).max(last));
            if end >= to {
                return [if length > 0.0 { sum / length } else { first }, peak];
            }
            from = end;
            if curve.period > 0.0 && from >= row(count - 1)[0] {
                (from, to) = (row(0)[0], to - (from - row(0)[0]));
            }
        }
    }

    fn measure(&self, driver: &Driver, flow: &mut Flow, time: f64) {
        let (m, has_walls, is_prescribed) = (self.m, driver.kind <= RATING, driver.kind == SUPERCRITICAL);
        let level = if is_prescribed { self.over(driver.level, time, time)[0] } else { 0.0 };
        for end in (0..2).filter(|&end| driver.is_measured != 0 && driver.counts[end] > 0) {
            let first = driver.first + end as u32 * driver.counts[0];
            let parts = (first as usize..(first + driver.counts[end]) as usize).map(|n| match has_walls {
                true => (m.openings.get(n).cells[0] as usize, m.openings.get(n).length),
                false => (m.members.get(n) as usize, 1.0 / self.inverse_area(m.members.get(n) as usize)),
            });
            let (mut lowest, [mut deepest, mut weight, mut volume, mut wet, mut levels]) =
                (f64::MAX, [0f64; 5]);
            for (cell, size) in parts.clone() {
                let bed = m.beds.get(cell);
                let h =
                    if is_prescribed { (level - bed).max(0.0) } else { self.depth(self.input_copy(0), cell) };
                (lowest, volume) = (lowest.min(bed), volume + size * h);
                if h >= m.rules.dry_depth.wide || is_prescribed {
                    (deepest, weight, wet, levels) = (
                        deepest.max(h),
                        weight + size * shared_weight(h),
                        wet + size,
                        levels + size * (bed + h),
                    );
                }
            }
            (flow.lowest[end], flow.volumes[end], flow.wet[end], flow.levels[end]) =
                (lowest, volume, wet, if wet > 0.0 { levels / wet } else { lowest });
            if end == 0 {
                (flow.deepest, flow.is_shared, flow.level) = (deepest, (weight > 0.0).into(), level);
                flow.weight = if weight > 0.0 {
                    weight
                } else {
                    parts.filter(|own| m.beds.get(own.0) <= lowest + LEVEL_BED).map(|own| own.1).sum()
                };
            }
        }
    }

    fn culvert_discharge(&self, driver: &Driver, flow: &Flow) -> f64 {
        let drop = flow.levels[0] - flow.levels[1];
        let head = (flow.levels[usize::from(drop < 0.0)]
            - driver.invert.max(flow.lowest[0]).max(flow.lowest[1]))
        .max(0.0);
        let size = driver.number
            * (2.0 * self.m.rules.gravity.wide * (0.36 * head).min(drop.abs() / driver.losses)).sqrt();
        if drop < 0.0 && driver.is_one_way != 0 { 0.0 } else { size.copysign(drop) }
    }

    fn longest_step(&self, driver: &Driver, flow: &Flow, from: f64, to: f64) -> f64 {
        let (g, reach) = (self.m.rules.gravity.wide, self.m.rules.cfl / driver.inverse_width);
        let peak = || {
            if driver.kind == CULVERT {
                self.culvert_discharge(driver, flow).abs()
            } else {
                self.over(driver.value, from, to)[1].max(0.0)
            }
        };
        match driver.kind {
            LEVEL => reach / (g * (self.over(driver.level, from, to)[1] - flow.lowest[0]).max(1e-30)).sqrt(),
            RAIN.. => (reach * reach
                / (g * peak()
                    / if driver.kind == RAIN { 1.0 } else { driver.areas[0].min(driver.areas[1]) }
                    + 1e-90))
                .cbrt(),
            INFLOW | SUPERCRITICAL => {
                let q = peak() * if flow.is_shared != 0 { shared_weight(flow.deepest) } else { 1.0 }
                    / flow.weight;
                let h = if driver.kind == SUPERCRITICAL && flow.is_shared != 0 {
                    flow.deepest
                } else {
                    flow.deepest.max(entry_depth(g, q))
                };
                reach / (q / (h + 1e-30) + (g * h).sqrt() + 1e-30)
            }
            _ => f64::MAX,
        }
    }

    fn set_flow(&self, number: usize, time: f64) {
        let (m, dt, driver, mut flow) =
            (self.m, self.c.step, self.m.drivers.get(number), self.m.flows.get(number));
        let mut q = match driver.kind {
            RATING if flow.is_shared == 0 => 0.0,
            RATING => self.over(driver.value, flow.levels[0], flow.levels[0])[0],
            CULVERT => self.culvert_discharge(&driver, &flow),
            _ => self.over(driver.value, time, time + dt)[0],
        };
        let (donor, withdraws) = (
            usize::from(driver.kind == CULVERT && q < 0.0),
            driver.kind == CULVERT || (driver.kind == SOURCE && q < 0.0),
        );
        if withdraws {
            let (wet, other) = (flow.wet[donor], driver.areas[1 - donor]);
            let evening = if driver.kind == CULVERT {
                (flow.levels[0] - flow.levels[1]).abs() * wet * other / (wet + other)
            } else {
                f64::MAX
            };
            q = q.abs().min((flow.volumes[donor] / m.rules.overlap).min(evening) / dt).copysign(q);
        }
        for solute in 0..self.solutes() {
            let place = number * self.solutes() + solute;
            let concentration = if withdraws {
                let cells = m.members.range(
                    (driver.first + donor as u32 * driver.counts[0]) as usize,
                    driver.counts[donor] as usize,
                );
                let amount = |cell: u32| {
                    m.amounts.get(self.amount_at(self.input_copy(0), solute, cell as usize))
                        / self.inverse_area(cell as usize)
                };
                cells.map(amount).sum::<f64>() / (flow.volumes[donor] + 1e-200)
            } else {
                self.over(m.curves.get(place), time, time + dt)[0]
            };
            m.carried.change(place, |own| own.concentration = concentration);
        }
        if matches!(driver.kind, LEVEL | WEIR) {
            flow.level = self.over(driver.level, time, time + dt)[0];
        }
        m.flows.set(number, Flow { discharge: q, ..flow });
    }

    fn set_gain(&self, zone: usize, time: f64) {
        let (m, c, solutes, mut gain) = (self.m, self.c, self.solutes(), Gain::zeroed());
        let (levels, loads) =
            (if self.variant.is_local { LEVELS as usize } else { 1 }, zone * LEVELS as usize * solutes);
        (0..levels * solutes).for_each(|n| m.loads.set(loads + n, 0.0));
        for source in (m.zone_starts.get(zone)..m.zone_starts.get(zone + 1))
            .map(|n| m.zone_drivers.get(n as usize) as usize)
        {
            let (number, end) = (source / 2, source % 2);
            let (driver, flow) = (m.drivers.get(number), m.flows.get(number));
            let q = if driver.kind == CULVERT && end == 0 { -flow.discharge } else { flow.discharge };
            gain.drain -= if q < 0.0 { q / flow.volumes[end] } else { 0.0 };
            gain.rain +=
                if driver.kind == RAIN { self.over(driver.value, c.time, c.time + c.span)[0] } else { 0.0 };
            for level in 0..levels {
                let rate = match driver.kind {
                    RAIN if level == 0 => q,
                    RAIN => self.over(driver.value, time + c.step - self.step_of(level), time + c.step)[0],
                    _ => q.max(0.0) / driver.areas[end],
                };
                gain.rates[level] += rate;
                (0..solutes).for_each(|k| {
                    m.loads.change(loads + level * solutes + k, |own| {
                        *own += rate * m.carried.get(number * solutes + k).concentration
                    })
                });
            }
        }
        m.gains.set(zone, gain);
    }

    fn book_stage(&self) {
        let (m, stages, earlier) = (self.m, f64::from(self.variant.stages()), f64::from(self.turn.stage));
        for n in 0..m.opening_count as usize {
            let passed = m.passed.get(n) / stages;
            m.passed.set(n, 0.0);
            m.crossings.change(n, |own| {
                book(&mut own.tally, -passed * self.c.step);
                own.latest = earlier * own.latest + passed;
            });
        }
        for (n, driver) in
            m.drivers.range(0, m.driver_count as usize).enumerate().filter(|own| own.1.kind >= RAIN)
        {
            let discharge =
                m.flows.get(n).discharge / stages * if driver.kind == RAIN { driver.areas[0] } else { 1.0 };
            m.flows.change(n, |own| {
                book(&mut own.tally, discharge * self.c.step);
                own.latest = earlier * own.latest + discharge;
            });
            (n * self.solutes()..(n + 1) * self.solutes()).for_each(|k| {
                m.carried.change(k, |own| book(&mut own.tally, discharge * self.c.step * own.concentration))
            });
        }
    }

    fn end_step(&mut self) {
        let (c, is_local) = (&mut self.c, self.variant.is_local);
        let is_steady = c.fastest > 0 && f32::from_bits(c.next_fastest) <= 1.1 * f32::from_bits(c.fastest);
        c.depth =
            if is_steady && is_local { (c.depth + 1).min(LEVELS - 1) } else { c.depth.saturating_sub(1) };
        (c.time, c.steps, c.parity) = (
            if c.is_last != 0 { c.until } else { c.time + c.span },
            c.steps + (1 << c.depth_now),
            c.parity ^ u32::from(!is_local),
        );
        (c.fastest, c.mixing) = (std::mem::take(&mut c.next_fastest), std::mem::take(&mut c.next_mixing));
    }

    fn choose_step(&mut self, dt: f64) {
        let (c, rules) = (&mut self.c, &self.m.rules);
        let (left, mixing) = (c.until - c.time, 2.0 * f64::from(f32::from_bits(c.mixing)));
        let longest = left.min(rules.max_step).min(f64::from(MOST_SUBSTEPS) / (mixing + 1e-200));
        c.depth_now =
            (1..=c.depth).take_while(|&depth| dt * f64::from(1 << depth) < 2.0 * longest).count() as u32;
        let wanted = (dt * f64::from(1 << c.depth_now)).min(longest);
        c.span = (c.time + wanted) - c.time;
        (c.step, c.is_last, c.substeps) = (
            c.span / f64::from(1 << c.depth_now),
            (c.span.max(wanted) >= left).into(),
            ((c.span * mixing) as u32).min(MOST_SUBSTEPS - 1) + 1,
        );
        if dt.is_nan()
            || dt < rules.min_step
            || mixing * rules.min_step > f64::from(MOST_SUBSTEPS)
            || c.span <= 0.0
        {
            c.halt = COLLAPSED;
        } else if c.substeps > rules.substeps {
            c.halt = NEEDS_SUBSTEPS;
        }
        c.is_running = (c.halt == 0).into();
    }

    /// Does the turn's duties, and gives the new control block.
    pub fn conclude(mut self) -> Control {
        let (m, Turn { substep, stage, duties }, is_running) = (self.m, self.turn, self.c.is_running != 0);
        let (books, begins) =
            (duties & BOOKS != 0 && is_running && substep >> self.c.depth_now == 0, duties & BEGINS != 0);
        if books {
            self.book_stage();
            (self.c.stamp, self.c.recalled) = (self.c.stamp.wrapping_add(1), 0);
        }
        if duties & ENDS != 0 && is_running {
            self.end_step();
        }
        (self.turn.substep, self.turn.stage) = if begins {
            (0, 0)
        } else {
            (substep + (stage + 1) / self.variant.stages(), (stage + 1) % self.variant.stages())
        };
        self.c.active = self.c.woken;
        if !if begins {
            self.c.time < self.c.until && self.c.halt == 0
        } else {
            books && self.turn.substep >> self.c.depth_now == 0
        } {
            return Control { is_running: if begins { 0 } else { self.c.is_running }, ..self.c };
        }
        let (c, lesser) = (self.c, |a: f64, b: f64| if a > b { b } else { a });
        let mut dt = lesser(m.rules.cfl / f64::from(f32::from_bits(c.fastest)), m.rules.longest);
        let (time, to) = (
            c.time + f64::from(self.turn.substep) * c.step,
            c.time + (dt * f64::from(1 << c.depth)).min(m.rules.max_step).min(c.until - c.time),
        );
        for (number, driver) in m.drivers.range(0, m.driver_count as usize).enumerate() {
            m.flows.change(number, |flow| {
                self.measure(&driver, flow, time);
                dt = if begins { lesser(dt, self.longest_step(&driver, flow, c.time, to)) } else { dt };
            });
        }
        if begins {
            self.choose_step(dt);
        }
        if self.c.is_running != 0 && m.driver_count > 0 {
            (0..m.driver_count as usize).for_each(|number| self.set_flow(number, time));
            (0..m.zone_count as usize).for_each(|zone| self.set_gain(zone, time));
        }
        self.c
    }
}
