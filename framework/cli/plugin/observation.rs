//! All that an engine gives at one time, to compare with another such.

use consort_host::Member;
use consort_sdk::{Fault, Result, Support, rounded};
use serde::{Deserialize, Serialize};

/// Each output's name and the bits of its values. Points that have ids are in their order.
#[derive(Default, Serialize, Deserialize)]
pub struct Observation(Vec<(String, Vec<u64>)>);

pub fn values(member: &Member, field: &str) -> Result<Vec<f64>> {
    let array = member.array(field)?;
    Ok(match array.data() {
        consort_formats::Data::Bool(flags) => flags.iter().map(|&flag| f64::from(u8::from(flag))).collect(),
        _ => array.numbers()?.into_owned(),
    })
}

impl Observation {
    /// At the time of its clock. It leaves out the fields that the engine refuses to give.
    pub fn of(member: &Member) -> Result<Self> {
        member.catch_up()?;
        let mut all = Vec::new();
        for field in member.contents()?.fields.iter().filter(|field| field.output) {
            let own = match values(member, &field.name) {
                Err(error) if error.fault == Fault::Input => continue,
                other => other?,
            };
            let ids = member.with_declaration(&field.name, |_, support| match support {
                Support::Points(points) => points.ids.clone(),
                _ => None,
            })?;
            let ids = ids.map(|name| values(member, &name)).transpose()?.unwrap_or_default();
            let mut rows: Vec<_> = own.chunks(field.components.len().max(1)).enumerate().collect();
            rows.sort_by_key(|(place, _)| ids.get(*place).map(|&id| id as i64));
            all.push((
                field.name.clone(),
                rows.iter().flat_map(|row| row.1).map(|value| value.to_bits()).collect(),
            ));
        }
        Ok(Self(all))
    }

    pub fn and(self, later: Self) -> Self {
        Self([self.0, later.0].concat())
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|own| own.1.is_empty())
    }

    /// How the first field differs that does so by more than a share of its largest value; with none, in any bit. The words go between the two.
    pub fn difference(
        &self,
        other: &Self,
        tolerance: Option<f64>,
        [here, there]: [&str; 2],
    ) -> Option<String> {
        if !self.0.iter().map(|own| &own.0).eq(other.0.iter().map(|own| &own.0)) {
            return Some("they have other fields".into());
        }
        self.0.iter().zip(&other.0).find_map(|((name, first), (_, second))| {
            if first.len() != second.len() {
                return Some(format!("`{name}` has {} values, and {}", first.len(), second.len()));
            }
            let sizes = first.iter().map(|&bits| f64::from_bits(bits).abs()).filter(|size| size.is_finite());
            let limit = tolerance.map(|share| share * sizes.fold(0.0, f64::max));
            let pairs = first.iter().zip(second).map(|(&a, &b)| (f64::from_bits(a), f64::from_bits(b)));
            let agree = |(a, b): (f64, f64)| {
                a.to_bits() == b.to_bits()
                    || (a.is_nan() && b.is_nan())
                    || limit.is_some_and(|limit| (a - b).abs() <= limit)
            };
            let (index, (a, b)) = pairs.enumerate().find(|own| !agree(own.1))?;
            Some(format!(
                "`{name}` at {index} is {}{here},{there} {} ({} apart)",
                rounded(a),
                rounded(b),
                rounded((a - b).abs())
            ))
        })
    }
}
