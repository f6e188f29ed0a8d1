//! One store from those of a sweep's members.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use consort_formats::{Array, Data};
use consort_sdk::Result;

use super::Writer;
use super::read::{Variable, small_variables};

/// An array is stacked if that gives it no more values.
const MOST_VALUES: usize = 1 << 24;

/// One of the dimensions that members lie along, and what differs along it.
pub struct Dimension {
    pub name: String,
    pub coordinates: Vec<(String, Array)>,
}

/// `values` have one for each member, with the last dimension fastest. What members lack, or never came to, is NaN.
pub fn stack(
    path: &Path,
    dimensions: &[Dimension],
    values: &[(String, Array)],
    stores: &[Option<PathBuf>],
) -> Result<()> {
    let (names, shape): (Vec<_>, Vec<_>) =
        dimensions.iter().map(|own| (own.name.clone(), own.coordinates[0].1.rows())).unzip();
    let mut writer = Writer::create(path)?;
    for Dimension { name, coordinates } in dimensions {
        writer.claim(
            "",
            &coordinates
                .iter()
                .map(|own| own.0.clone())
                .filter(|own| own != name)
                .chain([name.clone()])
                .collect::<Vec<_>>(),
        )?;
        coordinates
            .iter()
            .try_for_each(|(own, values)| writer.put(own, values, std::slice::from_ref(name)))?;
    }
    let mut put = |name: &str, array: &Array, dimensions: &[String]| match writer
        .claim("", &[name.to_owned()])
    {
        Ok(()) => writer.put(name, array, dimensions),
        Err(error) => {
            tracing::warn!(
                "{}, so the second is left out of the sweep's; give reports, recordings and parameters names of their own",
                error.message
            );
            Ok(())
        }
    };
    values.iter().try_for_each(|(name, own)| put(name, &own.reshape(&shape)?, &names))?;

    let mut all: BTreeMap<String, Vec<(usize, Variable)>> = BTreeMap::new();
    for (member, store) in stores
        .iter()
        .enumerate()
        .filter_map(|(member, own)| Some((member, own.as_ref().filter(|own| own.exists())?)))
    {
        small_variables(store, MOST_VALUES / stores.len())?
            .into_iter()
            .for_each(|(name, own)| all.entry(name).or_default().push((member, own)));
    }
    let longest =
        |own: &[(usize, Variable)]| own.iter().map(|own| &own.1).max_by_key(|own| own.array.rows()).cloned();
    // A coordinate is shared if all members' agree as far as they go.
    let is_shared = |name: &String| {
        all.get(name).and_then(|own| Some((own, longest(own)?))).is_none_or(|(own, whole)| {
            let begins_it = |own: &Array| {
                own.numbers()
                    .is_ok_and(|own| whole.array.numbers().is_ok_and(|whole| whole.starts_with(&own)))
            };
            own.iter().all(|own| begins_it(&own.1.array))
        })
    };
    for (name, own) in &all {
        let Some(Variable { array: like, dimensions, .. }) = longest(own) else { continue };
        let may_end_early = dimensions.first().is_some_and(|first| all.contains_key(first));
        let fits = |own: &Array| {
            own.unit == like.unit
                && own.shape()[1..] == like.shape()[1..]
                && (may_end_early || own.rows() == like.rows())
        };
        if !(dimensions.iter().all(|own| is_shared(own) && !names.contains(own))
            && own.iter().all(|own| fits(&own.1.array)))
        {
            continue;
        } else if dimensions == std::slice::from_ref(name) {
            put(name, &like, &dimensions)?;
            continue;
        }
        let mut stacked = vec![f64::NAN; stores.len() * like.size()];
        for (member, own) in own {
            stacked[member * like.size()..][..own.array.size()].copy_from_slice(&own.array.numbers()?);
        }
        let array =
            Array::new(Data::F64(stacked), &[&shape[..], like.shape()].concat()).with_unit(like.unit.clone());
        put(name, &array, &[names.clone(), dimensions].concat())?;
    }
    writer.consolidate()
}
