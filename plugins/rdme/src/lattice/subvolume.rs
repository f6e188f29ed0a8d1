//! The next-subvolume method: one event at a time, with no splitting error. It is the reference.
//!
//! As in a pool, a site's next event follows from its molecules, its clock and its count of draws.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use consort_sdk::Result;

use super::inlets::IN_SITE;
use super::site::{Bag, Fault, Ground, Outcome};
use super::tables::Rule;
use super::{Clocks, Job, Molecule, Stepper};
use crate::math::{Stream, draw, uniform, wait};

enum Event<'a> {
    Reaction(&'a Rule),
    Hop(u32, Outcome),
    /// A gate, a species, and where it comes to.
    Arrival(u32, u32, Outcome),
}

#[derive(Default)]
pub struct Subvolumes {
    bags: Vec<Bag>,
    /// Each site's last change, and its draws.
    clocks: Vec<[f64; 2]>,
    /// The clocks are from a saved state, so the next load draws nothing again.
    are_kept: bool,
    /// In this step.
    reactions: usize,
    /// The bits of an event's time, its site, and the draws that it was made with.
    queue: BinaryHeap<Reverse<(u64, u32, u64)>>,
    /// The places of each site's inlets.
    inlets: HashMap<u32, Vec<usize>>,
    count: usize,
}

impl Subvolumes {
    /// As [`Ground::add_up`], for all that can happen in a site.
    fn add_up<'a>(&self, ground: &'a Ground, site: u32, target: f64) -> (f64, Option<Event<'a>>) {
        let (tables, bag, kind, index) = (
            ground.tables,
            &self.bags[site as usize],
            ground.types[site as usize],
            ground.tables.shape.index(site),
        );
        let (mut total, rule) = ground.add_up(bag, kind, target);
        let sources =
            tables.traits[tables.species as usize..].iter().map(|own| &tables.rules[own.rules[0] as usize]);
        let births =
            sources.filter(|rule| ground.happens(rule, kind)).map(|rule| (rule.rate, Event::Reaction(rule)));
        let ways = |species: u32| (0..6).map(move |face| ground.way(index, species, face));
        let hops = bag.0.iter().filter(|own| own.1 > 0).flat_map(|&(species, count)| {
            ways(species)
                .map(move |(to, chance)| (f64::from(count) * chance / tables.step, Event::Hop(species, to)))
        });
        let arrivals =
            self.inlets.get(&site).into_iter().flatten().map(|&place| &tables.inlets[place]).flat_map(
                |own| {
                    let (is_here, here) = (own.way() < IN_SITE, (Ok(index), 1.0));
                    let ways = ways(own.species).filter(move |_| !is_here).chain(is_here.then_some(here));
                    ways.map(|(to, chance)| {
                        (own.mean * chance / tables.step, Event::Arrival(own.gate, own.species, to))
                    })
                },
            );
        let event = rule.map(Event::Reaction).or_else(|| {
            let passes = |own: &(f64, Event)| (total += own.0, total > target).1;
            births.chain(hops).chain(arrivals).find(passes).map(|own| own.1)
        });
        (total, event)
    }

    fn uniforms(&self, ground: &Ground, site: u32) -> [f64; 2] {
        let draws = self.clocks[site as usize][1] as u64;
        let [a, b, c, d] = draw(ground.key, site, draws as u32, Stream::Subvolume, 0, (draws >> 32) as u32);
        [uniform(a, b), uniform(c, d)]
    }

    fn schedule(&mut self, ground: &Ground, site: u32) -> Result<(), Fault> {
        let ([time, draws], (total, flawed)) =
            (self.clocks[site as usize], self.add_up(ground, site, f64::MAX));
        if let Some(Event::Reaction(rule)) = flawed {
            return Err(Fault { site, reaction: rule.reaction, runs_away: false });
        }
        self.queue.extend((total > 0.0).then(|| {
            Reverse(((time + wait(self.uniforms(ground, site)[0], total)).to_bits(), site, draws as u64))
        }));
        Ok(())
    }

    fn fire(&mut self, ground: &Ground, site: u32, time: f64, tallies: &mut [u64]) -> Result<(), Fault> {
        let (tables, target) =
            (ground.tables, self.uniforms(ground, site)[1] * self.add_up(ground, site, f64::MAX).0);
        let (mut touched, mut change) = (vec![site], Vec::new());
        let moving = match self.add_up(ground, site, target).1 {
            Some(Event::Reaction(rule)) if self.reactions >= tables.max_events as usize * self.bags.len() => {
                return Err(Fault { site, reaction: rule.reaction, runs_away: true });
            }
            Some(Event::Reaction(rule)) => {
                self.reactions += 1;
                change.extend(
                    tables
                        .changes(rule)
                        .iter()
                        .filter(|own| (own[0] as u32) < tables.species)
                        .map(|own| (site, own[0] as u32, own[1])),
                );
                tallies[rule.reaction as usize] += 1;
                None
            }
            Some(Event::Hop(species, to)) => (change.push((site, species, -1)), Some((None, species, to))).1,
            Some(Event::Arrival(gate, species, to)) => Some((Some(gate), species, to)),
            None => None,
        };
        if let Some((from, species, to)) = moving {
            let to = to.map(|index| tables.shape.site(index)).and_then(|site| {
                match tables.type_gates[usize::from(ground.types[site as usize])] {
                    0 => Ok(site),
                    gate => Err(gate / 2),
                }
            });
            if from.is_none() || from != to.err() {
                from.into_iter().for_each(|gate| tallies[tables.tally(gate, species, false)] += 1);
                to.map_or_else(
                    |gate| tallies[tables.tally(gate, species, true)] += 1,
                    |to| change.push((to, species, 1)),
                );
                touched.extend(to.ok().filter(|&to| to != site));
            }
        }
        for (site, species, change) in change {
            self.bags[site as usize].add(species, change);
            self.count = self.count.wrapping_add_signed(change as isize);
        }
        touched.into_iter().try_for_each(|site| {
            self.clocks[site as usize] = [time, self.clocks[site as usize][1] + 1.0];
            self.schedule(ground, site)
        })
    }
}

impl Stepper for Subvolumes {
    fn load(&mut self, job: &mut Job) -> Result<()> {
        let (sites, now) = (job.tables.shape.sites(), *job.step as f64 * job.tables.step);
        job.host.buffer::<[u64; 8]>("the subvolumes", sites)?;
        self.clocks.resize(sites, [0.0; 2]);
        if !std::mem::take(&mut self.are_kept) {
            self.clocks.iter_mut().for_each(|own| *own = [now, own[1] + 1.0]);
        }
        (self.bags, self.queue, self.inlets, self.count) =
            (vec![Bag::default(); sites], BinaryHeap::new(), HashMap::new(), job.held.count);
        job.held.read()?.iter().for_each(|own| self.bags[own.site() as usize].add(own.species(), 1));
        for (place, own) in job.tables.inlets.iter().enumerate().filter(|own| own.1.way() <= IN_SITE) {
            self.inlets.entry(own.site).or_default().push(place);
        }
        let ground = Ground::new(job.tables, job.types, job.potentials, job.key)?;
        (0..sites as u32)
            .try_for_each(|site| self.schedule(&ground, site))
            .map_err(|fault| job.limits.fault(fault, *job.step))
    }

    fn steps(&mut self, job: &mut Job, count: u64) -> Result<()> {
        let ground = Ground::new(job.tables, job.types, job.potentials, job.key)?;
        for _ in 0..count {
            self.reactions = 0;
            let until = (*job.step + 1) as f64 * job.tables.step;
            while let Some(&Reverse((time, site, draws))) =
                self.queue.peek().filter(|own| f64::from_bits(own.0.0) <= until)
            {
                self.queue.pop();
                if draws == self.clocks[site as usize][1] as u64 {
                    self.fire(&ground, site, f64::from_bits(time), job.tallies)
                        .map_err(|fault| job.limits.fault(fault, *job.step))?;
                    job.limits.check(self.count)?;
                }
            }
            *job.step += 1;
            if job.host.should_yield() {
                break;
            }
        }
        Ok(())
    }

    fn collect(&mut self, job: &mut Job) -> Result<()> {
        let each = self.bags.iter().zip(0..).flat_map(|(bag, site)| {
            bag.0.iter().map(move |own| std::iter::repeat_n(Molecule::new(site, own.0), own.1 as usize))
        });
        job.held.write(self.count, each.flatten())
    }

    fn layout(&self) -> &'static str {
        "subvolumes"
    }

    fn clocks(&mut self) -> Option<Clocks<'_>> {
        Some((&mut self.clocks, &mut self.are_kept))
    }
}
