//! The twin of `kernels/flood/ghosts.cuh`.

use consort_sdk::Result;

use super::magnitude;
use crate::mail::Bag;
use crate::model::*;
use crate::params::Scheme;

pub fn move_ghosts(variant: &Variant, m: &Model, bag: &mut Bag, turn: Turn) -> Result<()> {
    let (mut c, slots, solutes, takes) =
        (m.control.get(0), m.slots as usize, m.solute_count as usize, turn.duties & TAKES != 0);
    if !takes {
        c.posted = match c.is_running {
            0 => c.parity,
            _ if variant.scheme == Scheme::Muscl && turn.stage == 0 => 2,
            _ => c.parity ^ 1,
        };
    }
    let copy = c.posted as usize;
    let state = (0..3)
        .map(|part| (m.water, 3 * copy + part))
        .chain((0..solutes).map(|own| (m.amounts, copy * solutes + own)));
    let parts: Vec<_> = match turn.duties & GROUND {
        0 => state.collect(),
        _ => [m.beds, m.manning, m.rainfall].map(|own| (own, 0)).into(),
    };
    // SAFETY: only this thread has the bag.
    let values = Reals::new(unsafe { Lent::new(&mut bag.values, false) }?, variant.real);
    for (&place, first) in bag.places.read()?.iter().zip((0..).step_by(3 + solutes)) {
        if place == NONE {
            for (rate, at) in [&mut c.next_fastest, &mut c.next_mixing].into_iter().zip(first..) {
                if takes {
                    *rate = magnitude(values.get(at)).max(*rate)
                } else {
                    values.set(at, f32::from_bits(*rate).into())
                }
            }
            continue;
        }
        for (&(all, part), at) in parts.iter().zip(first..).filter(|own| own.0.0.exists()) {
            let own = part * slots + place as usize;
            if takes { all.set(own, values.get(at)) } else { values.set(at, all.get(own)) }
        }
    }
    m.control.set(0, c);
    Ok(())
}
