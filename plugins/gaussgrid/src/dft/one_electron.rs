//! The matrices that depend on the atoms' places alone, and their gradients.

use consort_sdk::linear::Matrix;
use consort_sdk::{Host, Result};

use super::cores::Cores;
use super::dense::{Algebra, Dense};
use super::local::Local;
use crate::analytic::{Blocks, Embedding, Gradients, Link, Unit};
use crate::basis::{Kind, Primitive};
use crate::cell::length;
use crate::grid::{bins, pack, unpack};
use crate::polynomial::Polynomial;

const ONE: Unit = Unit(0.0);

pub struct OneElectron {
    pub overlap: Dense,
    /// T + V_loc + V_nl.
    pub core: Dense,
    /// The potential of the surrounding charges, if there are any.
    pub embedding: Option<Dense>,
    /// h times the overlaps of the projectors with the functions, which are the rows.
    coupled: Dense,
}

/// The functions after −½∇² has acted on them.
fn kinetic(kinds: &[Kind]) -> Vec<Kind> {
    let acted = |own: &Primitive| {
        let curved = |part: &Polynomial| {
            (0..3).fold(Polynomial::zero(0), |sum, k| {
                sum.add(-0.5, &part.slope(k, own.exponent).slope(k, own.exponent))
            })
        };
        Primitive {
            l: own.l + 2,
            parts: own.parts.iter().map(|(function, part)| (*function, curved(part))).collect(),
            ..*own
        }
    };
    kinds
        .iter()
        .map(|kind| Kind { primitives: kind.primitives.iter().map(acted).collect(), ..Kind::default() })
        .collect()
}

/// The pairs of an atom's functions with the projectors round it.
struct Projections<'a> {
    /// For each atom.
    links: Vec<Vec<Link<'a>>>,
    /// Each atom's first projector, and then their number.
    first: Vec<usize>,
}

impl<'a> Projections<'a> {
    fn new(Blocks { system, places, .. }: Blocks<'a>, cores: Cores<'a>) -> Result<Self> {
        let range = |kinds: &mut dyn Iterator<Item = &Kind>| kinds.map(Kind::radius).fold(0.0, f64::max);
        let range =
            range(&mut system.kinds.iter()) + range(&mut cores.pseudos.iter().map(|own| &own.projectors));
        let (bins, mut first, mut links) = (bins(&system.settings.cell, places, range)?, vec![0], Vec::new());
        for (a, &place) in places.iter().enumerate() {
            first.push(first[a] + cores.of(a).projectors.functions);
            let mut own = Vec::new();
            bins.each_near(a, 0, |b, offset, image| {
                let kinds = [&system.kinds[system.kind_of[a]], &cores.of(b).projectors];
                if kinds[1].functions > 0 && length(offset) <= range {
                    own.push(Link { atoms: [a, b], kinds, place, offset, is_image: image != [0; 3] });
                }
            });
            links.push(own);
        }
        Ok(Self { links, first })
    }
}

impl OneElectron {
    pub fn new(algebra: &Algebra, blocks: Blocks, cores: Cores, embedding: &Embedding) -> Result<Self> {
        let size = blocks.system.functions();
        let whole = |work: &dyn Fn(&mut [f64]) -> Result<()>| {
            let (mut values, mut whole) = (vec![0.0; blocks.pairs.elements], algebra.zeros(size, size)?);
            work(&mut values)?;
            unpack(&blocks.pairs.blocks, size, &values, whole.values.overwrite()?);
            Ok(whole)
        };
        let overlap = whole(&|values| blocks.integrate(&algebra.host, &ONE, values))?;
        let mut core = whole(&|values| {
            Blocks { columns: &kinetic(blocks.columns), ..blocks }.integrate(&algebra.host, &ONE, values)?;
            blocks.integrate(&algebra.host, &Local::new(blocks.system, cores)?, values)
        })?;
        let embedding: Option<Result<_>> = (!embedding.is_empty())
            .then(|| whole(&|values| blocks.integrate(&algebra.host, &embedding.potential, values)));

        let Projections { links, first } = Projections::new(blocks, cores)?;
        let count = first[links.len()];
        let (mut overlaps, mut coupled) = (algebra.zeros(size, count)?, algebra.zeros(size, count)?);
        if count > 0 {
            let (mut rest, starts) = (overlaps.values.update()?, &blocks.system.first_function);
            let rows = starts
                .windows(2)
                .map(|ends| rest.split_off_mut(..(ends[1] - ends[0]) * count).unwrap_or_default());
            algebra.host.parallel_each(rows.zip(&links), |_, (rows, links)| {
                links.iter().for_each(|link| link.integrate(&ONE, &mut rows[first[link.atoms[1]]..], count));
            });
            for (sums, row) in
                coupled.values.update()?.chunks_mut(count).zip(overlaps.values.read()?.chunks(count))
            {
                for (atom, &start) in first[..links.len()].iter().enumerate() {
                    cores
                        .of(atom)
                        .coupling
                        .iter()
                        .for_each(|&(i, j, h)| sums[start + i] += h * row[start + j]);
                }
            }
            algebra.multiply_add(1.0, coupled.all(), overlaps.transpose(), 1.0, &mut core.values)?;
        }
        Ok(Self { overlap, core, embedding: embedding.transpose()?, coupled })
    }

    /// Adds the gradients of Tr P V_nl.
    pub fn differentiate_projectors(
        &self,
        algebra: &Algebra,
        blocks: Blocks,
        cores: Cores,
        density: Matrix,
        gradients: &mut Gradients,
    ) -> Result<()> {
        let (Projections { links, first }, count) = (Projections::new(blocks, cores)?, self.coupled.columns);
        let mut weights = algebra.zeros(self.coupled.rows, count)?;
        algebra.multiply_add(2.0, density, self.coupled.all(), 0.0, &mut weights.values)?;
        let (weights, starts) = (weights.values.read()?, &blocks.system.first_function);
        gradients.add_each(&algebra.host, links.len(), |atom, gradients| {
            for link in &links[atom] {
                link.differentiate(
                    &ONE,
                    &weights[starts[atom] * count + first[link.atoms[1]]..],
                    count,
                    gradients,
                );
            }
        })
    }
}

/// Adds the gradients of all the other terms, from the density matrix in blocks and the whole of minus the
/// energy-weighted one, which gives Pulay's force.
pub fn differentiate(
    host: &Host,
    blocks: Blocks,
    cores: Cores,
    embedding: &Embedding,
    [density, weighted]: [&[f64]; 2],
    gradients: &mut Gradients,
) -> Result<()> {
    let mut packed = vec![0.0; blocks.pairs.elements];
    pack(&blocks.pairs.blocks, blocks.system.functions(), weighted, &mut packed);
    blocks.differentiate(host, &ONE, &packed, gradients)?;
    Blocks { columns: &kinetic(blocks.columns), ..blocks }.differentiate(host, &ONE, density, gradients)?;
    blocks.differentiate(host, &Local::new(blocks.system, cores)?, density, gradients)?;
    blocks.differentiate(host, &embedding.potential, density, gradients)
}
