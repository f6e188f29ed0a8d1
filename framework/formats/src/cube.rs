//! Gaussian cube files: lengths in bohr, and potentials in hartree per elementary charge.

use std::io::Write;
use std::path::Path;

use consort_sdk::Result;
use consort_sdk::units::Unit;

use crate::file::{Input, write_whole};
use crate::text::{Watcher, excerpt, write_chunked};
use crate::vector::{Vector, angstrom};
use crate::{Array, Data, map, number};

/// A potential is converted, and any other map keeps its unit. No atoms are listed.
pub fn write(path: &Path, map: &Array, watcher: Watcher) -> Result<()> {
    let (grid, atomic) = (map::grid(map, "cube")?, Unit::parse("Ha/e")?);
    // kT/e is a potential too, and its conversion asks for the temperature.
    let is_potential = map.unit.factor_at(&atomic, Some(1.0)).is_ok();
    let unit = if is_potential { &atomic } else { &map.unit };
    let (factor, to_bohr) = (map.unit.factor_to(unit)?, 1.0 / bohr()?);
    let mut header = format!("Written by Consort\nLengths in bohr, {}\n", map::unit_comment(unit));
    for (count, vector) in [(0, grid.origin)].into_iter().chain(grid.counts.into_iter().zip(grid.steps)) {
        let [x, y, z] = vector.map(|length| length * to_bohr);
        header += &format!("{count:5} {x:15.10} {y:15.10} {z:15.10}\n");
    }
    let doubles = if matches!(map.data(), Data::F32(_)) { Default::default() } else { map.numbers()? };
    let value = |index: usize| match map.data() {
        Data::F32(values) => f64::from(values[index]),
        _ => doubles[index],
    };
    write_whole(path, |file| {
        file.write_all(header.as_bytes())?;
        write_chunked(file, map.size(), 1 << 14, watcher, |range, text| {
            let mut digits = [0; number::ROOM];
            for index in range {
                let length = number::seven_digits((value(index) * factor) as f32, &mut digits);
                text.resize(text.len() + 13usize.saturating_sub(length).max(1), b' ');
                text.extend(&digits[..length]);
                let along = index % grid.counts[2] + 1;
                if along.is_multiple_of(6) || along == grid.counts[2] {
                    text.push(b'\n');
                }
            }
        })
    })
}

/// Other programs' cubes may hold a density or an orbital, so their values get no unit.
pub fn read(input: &Input) -> Result<Array> {
    let text = input.text()?;
    let mut lines = Lines { input, rest: &text, number: 0 };
    let unit = map::commented_unit(input, &[lines.take()?, lines.take()?].concat())?;
    let (atoms, origin) = lines.count_and_vector()?;
    let axes = [lines.count_and_vector()?, lines.count_and_vector()?, lines.count_and_vector()?];
    let counts = axes.map(|(count, _)| count.unsigned_abs() as usize);
    let size = map::size(counts).ok_or_else(|| lines.refuse("the counts of nodes are impossible".into()))?;
    // A negative count of atoms announces a line of orbitals, and one of nodes means ångströms.
    for _ in 0..atoms.unsigned_abs() + u32::from(atoms < 0) {
        lines.take()?;
    }
    let factor = if axes[0].0 < 0 { 1.0 } else { bohr()? };
    // Rounding far below the file's precision gives back the round numbers that went in.
    let scaled = |vector: Vector| vector.map(|length| (length * factor * 1e9).round() / 1e9);
    let values = map::values(input, lines.rest, lines.number + 1, size)?;
    Ok(map::new(input, values, scaled(origin), axes.map(|(_, step)| scaled(step)), counts)?.with_unit(unit))
}

/// In Å.
fn bohr() -> Result<f64> {
    Ok(Unit::parse("bohr")?.factor_to(&angstrom())?)
}

struct Lines<'a> {
    input: &'a Input,
    rest: &'a str,
    /// Of the line last taken.
    number: usize,
}

impl<'a> Lines<'a> {
    fn take(&mut self) -> Result<&'a str> {
        self.number += 1;
        let line;
        (line, self.rest) =
            self.rest.split_once('\n').ok_or_else(|| self.refuse("the header is cut short".into()))?;
        Ok(line)
    }

    fn count_and_vector(&mut self) -> Result<(i32, Vector)> {
        let line = self.take()?;
        let parse = || {
            let &[count, x, y, z] = line.split_whitespace().collect::<Vec<_>>().first_chunk()?;
            Some((count.parse().ok()?, [number::parse(x)?, number::parse(y)?, number::parse(z)?]))
        };
        parse().ok_or_else(|| self.refuse(format!("expected a count and three lengths: `{}`", excerpt(line))))
    }

    fn refuse(&self, cause: String) -> consort_sdk::Error {
        self.input.error_at(self.number, cause).help("check that this is a whole cube file")
    }
}
