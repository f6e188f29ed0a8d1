//! Refreshing the ghosts. The urgent ones, and each rank's fastest wave, must come before the next stage is planned.
//! The rest travel while its inner tiles are stepped.

use consort_sdk::ranks::{Parcel, Ranks, Team};
use consort_sdk::{Buffer, Host, Result};

use crate::model::tiles::Layout;
use crate::model::{NONE, TAKES, Turn};
use crate::partition::Part;

/// Some cells' values on their way out or in.
pub struct Bag {
    /// [`NONE`] stands for the rates that bound the step.
    pub places: Buffer<u32>,
    pub values: Buffer<u8>,
    parcels: Vec<Parcel>,
}

/// Copies between a bag and the model, as a turn's duties say.
pub type Mover<'a> = &'a mut dyn FnMut(&mut Bag, Turn) -> Result<()>;

pub struct Mail {
    ranks: Ranks,
    /// The urgent and the other, each going and coming.
    bags: [[Bag; 2]; 2],
    /// The duties with which each was sent, until it has come.
    pending: [Option<u32>; 2],
}

impl Mail {
    /// A cell has so many `bytes`.
    pub fn new(host: &Host, part: &Part, layout: &Layout, bytes: usize) -> Result<Self> {
        let bag = |cells: &[Vec<u32>], is_urgent: bool| -> Result<Bag> {
            let (mut places, mut parcels) = (Vec::new(), Vec::new());
            for rank in part.ranks.others() {
                let first = places.len();
                places.extend(
                    cells[rank]
                        .iter()
                        .map(|&cell| layout.places[cell as usize])
                        .chain(is_urgent.then_some(NONE)),
                );
                parcels.push(Parcel { rank, offset: first * bytes, bytes: (places.len() - first) * bytes });
            }
            let label = "the cells that ranks share";
            Ok(Bag {
                values: host.buffer(label, places.len() * bytes)?,
                places: host.buffer_from(label, &places)?,
                parcels,
            })
        };
        let pair = |kind: usize| -> Result<_> {
            Ok([
                bag(&part.ranks.swap(part.ghosts[kind].clone())?, kind == 0)?,
                bag(&part.ghosts[kind], kind == 0)?,
            ])
        };
        Ok(Self { ranks: part.ranks.clone(), bags: [pair(0)?, pair(1)?], pending: [None; 2] })
    }

    /// Sends both kinds, and waits for the urgent.
    pub fn send(&mut self, turn: Turn, mover: Mover) -> Result<()> {
        for [out, _] in self.bags.iter_mut().filter(|own| !own[0].places.is_empty()) {
            mover(out, turn)?;
            self.ranks.start_exchange(&out.values, &out.parcels)?;
        }
        self.pending = [Some(turn.duties); 2];
        self.take(0, mover)
    }

    /// Waits for the rest, if any is on its way.
    pub fn receive(&mut self, mover: Mover) -> Result<()> {
        self.take(1, mover)
    }

    fn take(&mut self, kind: usize, mover: Mover) -> Result<()> {
        let ([out, back], Some(duties)) = (&mut self.bags[kind], self.pending[kind].take()) else {
            return Ok(());
        };
        self.ranks.finish_exchange(&out.values, &mut back.values, &back.parcels)?;
        if back.places.is_empty() {
            Ok(())
        } else {
            mover(back, Turn { substep: 0, stage: 0, duties: duties | TAKES })
        }
    }
}
