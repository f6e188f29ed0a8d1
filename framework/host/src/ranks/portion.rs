//! The elements of a partitioned support that this rank has.

use std::rc::Rc;

use consort_abi::access;
use consort_sdk::ranks::{Place, Rows};
use consort_sdk::{Array, ElementType, Error, Result, Share, Support};

use crate::pass::Source;
use crate::{Elements, Member};

#[derive(Clone)]
pub(crate) struct Portion {
    /// Of the whole support, and of this rank's part.
    pub whole: Vec<usize>,
    pub own: Vec<usize>,
    pub place: Rc<Place>,
    pub cut: Cut,
}

#[derive(Clone)]
pub(crate) enum Cut {
    Slab {
        axis: usize,
        start: usize,
    },
    /// The elements' numbers in the whole.
    Listed(Source),
}

impl Portion {
    pub fn new(member: &Member, support: &Support, share: &Share) -> Result<Self> {
        let (whole, faulty) = (support.shape(), || {
            Error::failed(format!("{} has a share that does not fit its support", member.name))
        });
        match (share, &member.engine) {
            (&Share::Slab { axis, start, count }, _)
                if whole.len() <= 3 && whole.get(axis).is_some_and(|&all| start + count <= all) =>
            {
                let (mut own, inner) = (whole.clone(), whole[axis + 1..].iter().product::<usize>());
                own[axis] = count;
                let place = Place::Runs([start, count, whole[axis]].map(|number| number * inner)).into();
                Ok(Self { whole, own, place, cut: Cut::Slab { axis, start } })
            }
            (Share::Listed { count, numbers }, Some(engine)) if whole.len() == 1 => {
                let view = engine.field(numbers)?;
                let all = member
                    .runtime
                    .store()
                    .on_host(view.buffer, access::READ)
                    .map(|own| bytemuck::pod_collect_to_vec::<_, u32>(own))?;
                let all = all.get(view.offset as usize..).and_then(|all| all.get(..*count)).filter(|all| {
                    view.element == ElementType::U32 as u32
                        && all.is_sorted()
                        && all.last().is_none_or(|&last| (last as usize) < whole[0])
                });
                let all = all.ok_or_else(faulty)?;
                let cut =
                    Cut::Listed(Source::of_values(&member.runtime, "the numbers of a rank's elements", all)?);
                Ok(Self { whole, own: vec![*count], place: Place::Numbered(all.to_vec()).into(), cut })
            }
            _ => Err(faulty()),
        }
    }

    pub fn size(&self) -> usize {
        self.own.iter().product()
    }

    /// The number in the whole of one of its own.
    pub fn number(&self, own: usize) -> usize {
        self.place.numbers(self.size()).nth(own).unwrap_or(own)
    }

    /// The other way, if it has that element.
    pub fn find(&self, number: usize) -> Option<usize> {
        match *self.place {
            Place::Runs([first, length, period]) => {
                let (run, along) =
                    (number.checked_sub(first)?.checked_div(period)?, (number - first) % period);
                Some(run * length + along).filter(|&own| along < length && own < self.size())
            }
            Place::Numbered(ref all) => all.binary_search(&number.try_into().ok()?).ok(),
            Place::All => Some(number),
        }
    }

    /// Its values as rows of the whole, in which each element has the shape `each`.
    pub fn rows(&self, element: ElementType, each: &[usize], bytes: &[u8]) -> Result<Rows> {
        let values = Array::from_bytes(element, &[&[self.size()], each].concat(), bytes);
        let values = values.ok_or_else(|| Error::failed("a rank's values do not fill its share"))?;
        Ok(Rows { shape: [&self.whole, each].concat(), place: (*self.place).clone(), values })
    }

    /// This rank's bytes of saved rows, which are all there are or else its own.
    pub fn share_of<'a>(portion: Option<&Self>, rows: &'a Rows) -> std::borrow::Cow<'a, [u8]> {
        match portion.filter(|_| rows.place == Place::All) {
            Some(portion) => portion.pick(rows.values.bytes()).into(),
            None => rows.values.bytes().into(),
        }
    }

    /// Its own among the values of all elements, which may have several each.
    pub fn pick<T: Copy>(&self, all: &[T]) -> Vec<T> {
        let width = all.len().checked_div(self.whole.iter().product()).unwrap_or(0);
        self.place
            .runs(self.size())
            .flat_map(|run| &all[run.start * width..run.end * width])
            .copied()
            .collect()
    }
}

impl Member {
    /// None for a support that every rank has whole.
    pub(crate) fn portion(&self, support: &str) -> Result<Option<Portion>> {
        let Some((_, first)) = self.portions.iter().find(|own| own.0 == support) else { return Ok(None) };
        let contents = self.contents()?;
        let find = |(name, _): &&(String, _)| name == support;
        match (contents.supports.iter().find(find), contents.shares.iter().find(|own| own.0 == support)) {
            (Some((_, points @ Support::Points(_))), Some((_, share @ Share::Slab { .. }))) => {
                Portion::new(self, points, share).map(Some)
            }
            _ => Ok(Some(first.clone())),
        }
    }
}

impl Elements {
    pub(crate) fn is_partitioned(&self) -> bool {
        self.member.portions.iter().any(|own| *own.0 == *self.support)
    }

    pub(crate) fn portion(&self) -> Result<Option<Portion>> {
        self.is_partitioned().then(|| self.domain()).transpose()?;
        self.member.portion(&self.support)
    }
}
