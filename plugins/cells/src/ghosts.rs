//! Ghosts: copies of other ranks' cells that lie within reach of this rank's, and of all that have bonds.
//! They are there only while forces or contacts are worked out, so nothing else need know of them.

use consort_expr::Op;
use consort_sdk::bytemuck::cast_slice;
use consort_sdk::ranks::{Parcel, Team};
use consort_sdk::{Buffer, Result};

use crate::population::Population;

/// The ghosts of some stages, in which they follow their cells.
pub struct Ghosts {
    /// By rank, the slots of the cells that it has ghosts of; and those of the ghosts that are here from it.
    slots: [Vec<Vec<u32>>; 2],
    /// Each way: the places of their coordinates among the points' numbers, and those coordinates.
    bags: Vec<(Buffer<u32>, Buffer<u8>, Vec<Parcel>)>,
    had_movable: bool,
}

impl Population {
    /// By rank, the cells that it needs.
    fn wanted(&self, margin: f64) -> Result<Vec<Vec<u32>>> {
        let (axis, sheet) = (self.slabs.axis, self.sheet(0));
        let found = sheet.largest(&[-self.on(&sheet).place()[axis], self.on(&sheet).place()[axis]])?;
        let own = if self.count > 0 { [-found[0], found[1]] } else { [f64::NAN; 2] };
        // Where each other rank's cells reach to, with their images.
        let (period, mut reaches) = (self.space.periods()[axis], Vec::new());
        for (rank, [low, high]) in self.ranks.join(vec![own])?.into_iter().enumerate() {
            let shifts = [0.0, -period, period].into_iter().take(if period > 0.0 { 3 } else { 1 });
            reaches.extend(
                shifts
                    .filter(|_| rank != self.ranks.rank() && low <= high)
                    .map(|by| (rank, low - margin + by..=high + margin + by)),
            );
        }
        let [below, above] = reaches.iter().fold([f64::MIN, f64::MAX], |[below, above], (_, reach)| {
            if reach.start() + reach.end() < own[0] + own[1] {
                [below.max(*reach.end()), above]
            } else {
                [below, above.min(*reach.start())]
            }
        });
        let (sheet, mut lists) = (self.sheet(0), vec![Vec::new(); self.ranks.count()]);
        let (at, is_bonded) = (self.on(&sheet).place()[axis], self.on(&sheet).get("bond tag").above(0.0));
        let is_near = at.at_most(sheet.number(below)) | at.at_least(sheet.number(above));
        for &[slot, at, is_bonded] in sheet.select(is_near | is_bonded, &[at, is_bonded])?.as_chunks().0 {
            let near = reaches.iter().filter(|own| own.1.contains(&at)).map(|own| own.0);
            for rank in near.chain(self.ranks.others().take_while(|_| is_bonded != 0.0)) {
                if lists[rank].last() != Some(&(slot as u32)) {
                    lists[rank].push(slot as u32);
                }
            }
        }
        Ok(lists)
    }

    /// Lets some work see the ghosts after its own cells. That is on a copy, since views of the columns must hold.
    pub fn with_ghosts<T>(&mut self, margin: f64, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.ranks.is_alone() {
            return work(self);
        }
        let lists = self.wanted(margin)?;
        let parcels = self.pack(&lists).and_then(|own| self.ranks.swap(own))?;
        let (count, changes, mut others) = (self.count, self.changes, Vec::new());
        for (_, buffer, row) in Self::buffers(&mut self.points, self.real, &mut self.columns) {
            let mut copy = self.mover.buffer("the cells with their ghosts", (count + 1) * row)?;
            self.mover.append(buffer, &mut copy, count, 0, row)?;
            others.push(copy);
        }
        let mut swap = |all: &mut Self| {
            let each = Self::buffers(&mut all.points, all.real, &mut all.columns).zip(&mut others);
            each.for_each(|(own, other)| std::mem::swap(own.1, other));
        };
        swap(self);
        let result = self.unpack(&parcels).and_then(|_| work(self));
        swap(self);
        (self.count, self.changes) = (count, changes);
        result
    }
}

impl Ghosts {
    /// Puts them among the cells, where they push and stay. `sort` may then change the order of all.
    pub fn summon(
        all: &mut Population,
        margin: f64,
        sort: impl FnOnce(&mut Population) -> Result<()>,
    ) -> Result<Self> {
        let (sent, had_movable, own) = (all.wanted(margin)?, all.is_kept("movable"), all.count);
        let parcels = all.pack(&sent).and_then(|own| all.ranks.swap(own))?;
        let mut next = own as u32..;
        let came =
            all.unpack(&parcels)?.into_iter().map(|count| next.by_ref().take(count).collect()).collect();
        let mut slots = [sent, came];
        let mut marked = slots.concat().concat();
        marked.sort_unstable();
        marked.dedup();
        all.keep(&["movable", "ghost mark"])?;
        let sheet = all.sheet(0);
        all.on(&sheet).set("movable", 0.0, sheet.add(Op::Element).at_least(sheet.number(own as f64)));
        sheet.run()?;
        let marks: Vec<_> = (1..=marked.len() as i32).collect();
        let (mut marks, mut places) =
            (all.host.buffer_from("marks", cast_slice(&marks))?, all.host.buffer_from("marks", &marked)?);
        let mut column = all.column_mut("ghost mark").values.take().expect("it is kept");
        all.mover.place(&mut marks, &mut column, &mut places, 4)?;
        all.column_mut("ghost mark").values = Some(column);

        let sorted = sort(all);
        let (sheet, mut now) = (all.sheet(0), vec![0; marked.len()]);
        let mark = all.on(&sheet).get("ghost mark");
        sheet
            .select(mark.above(0.0), &[mark])?
            .chunks(2)
            .for_each(|row| now[row[1] as usize - 1] = row[0] as u32);
        all.column_mut("ghost mark").values = None;
        slots
            .iter_mut()
            .flatten()
            .flatten()
            .for_each(|slot| *slot = now[marked.partition_point(|own| own < slot)]);
        let bag = |lists: &Vec<Vec<u32>>| {
            let places: Vec<_> =
                lists.iter().flatten().flat_map(|slot| [0, 1, 2].map(|axis| 4 * slot + axis)).collect();
            let parcels = lists.iter().enumerate().scan(0, |end, (rank, list)| {
                let bytes = 3 * list.len() * all.real.bytes();
                Some(Parcel { rank, offset: std::mem::replace(end, *end + bytes), bytes })
            });
            let label = "the ghosts' positions";
            Ok((
                all.host.buffer_from(label, &places)?,
                all.host.buffer(label, places.len() * all.real.bytes())?,
                parcels.collect(),
            ))
        };
        let own = Self { bags: slots.iter().map(bag).collect::<Result<_>>()?, slots, had_movable };
        match sorted {
            Ok(()) => Ok(own),
            Err(error) => own.dismiss(all).and(Err(error)),
        }
    }

    /// Moves each ghost to where its cell has gone.
    pub fn follow(&mut self, all: &mut Population) -> Result<()> {
        let [(sent, outbox, going), (places, inbox, coming)] = &mut self.bags[..] else { return Ok(()) };
        if let count @ 1.. = sent.len() {
            all.mover.permute(&mut all.points, outbox, sent, count, all.real.bytes())?;
            all.ranks.start_exchange(outbox, going)?;
        }
        all.ranks.finish_exchange(outbox, inbox, coming)?;
        all.mover.place(inbox, &mut all.points, places, all.real.bytes())
    }

    pub fn dismiss(self, all: &mut Population) -> Result<()> {
        if !self.had_movable {
            all.column_mut("movable").values = None;
        }
        all.remove(self.slots[1].concat())
    }
}
