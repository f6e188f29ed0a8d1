//! CP2K's files of Goedecker–Teter–Hutter pseudopotentials.

use consort_sdk::Result;

use super::{Line, entry};

/// Projectors go up to f, with so many radial parts each, and the local part has so many coefficients.
const CHANNELS: usize = 4;
const PROJECTORS: usize = 3;
pub const COEFFICIENTS: usize = 4;

/// The projectors of one l.
pub struct Channel {
    pub radius: f64,
    /// The symmetric matrix h.
    pub coupling: Vec<Vec<f64>>,
}

pub struct Gth {
    /// The valence electrons of each l.
    pub electrons: Vec<usize>,
    pub radius: f64,
    pub coefficients: Vec<f64>,
    pub channels: Vec<Channel>,
}

/// The first potential of this name for this element.
pub fn read(path: &str, text: &str, element: &str, name: &str) -> Result<Gth> {
    let (header, mut lines) = entry(path, text, element, name, "potential")?;
    if header.words().any(|word| word.eq_ignore_ascii_case("ALL")) {
        return Err(header.error("an all-electron entry cannot be used").help("take a GTH potential"));
    }
    let mut next = || lines.next().ok_or_else(|| header.error("the file ends inside this potential"));
    let line = next()?;
    let electrons =
        (0..line.words().count().min(CHANNELS)).map(|l| line.count(l, "a number of electrons", 0, 60));
    let electrons = electrons.collect::<Result<Vec<_>>>()?;
    if electrons.iter().sum::<usize>() == 0 || line.words().skip(CHANNELS).any(|word| word != "0") {
        return Err(line.error("a potential needs valence electrons, and none beyond f"));
    }
    let line = next()?;
    let coefficients = numbers(line, 2, line.count(1, "the number of coefficients", 0, COEFFICIENTS)?)?;
    let mut gth = Gth { electrons, radius: radius(line)?, coefficients, channels: Vec::new() };
    let line = next()?;
    if let Some(word) =
        line.words().find(|word| ["NLCC", "SOC", "LPOT", "LSD"].contains(&&*word.to_uppercase()))
    {
        return Err(line
            .error(format!("potentials with {word} are not supported"))
            .help("take one from GTH_POTENTIALS"));
    }
    for _ in 0..line.count(0, "the number of channels of projectors", 0, CHANNELS)? {
        let head = next()?;
        let count = head.count(1, "the number of projectors", 0, PROJECTORS)?;
        let mut upper = vec![numbers(head, 2, count)?];
        for row in 1..count {
            upper.push(numbers(next()?, 0, count - row)?);
        }
        let row = |i: usize| (0..count).map(|j| upper[i.min(j)][i.abs_diff(j)]).collect();
        let radius = if count == 0 { 1.0 } else { radius(head)? };
        gth.channels.push(Channel { radius, coupling: (0..count).map(row).collect() });
    }
    match lines.next().filter(|line| line.number(0, "").is_ok()) {
        Some(line) => {
            Err(line.error("the potential has more rows than it announces").help("correct its counts"))
        }
        None => Ok(gth),
    }
}

fn radius(line: Line) -> Result<f64> {
    let radius = line.number(0, "a radius")?;
    if (0.01..=5.0).contains(&radius) {
        Ok(radius)
    } else {
        Err(line.error(format!("the radius {radius} is not between 0.01 and 5 bohr")))
    }
}

/// The rest of a line, which has so many coefficients.
fn numbers(line: Line, first: usize, count: usize) -> Result<Vec<f64>> {
    if line.words().count() > first + count {
        return Err(line
            .error(format!("the line has more than its {count} coefficient(s)"))
            .help("correct its count"));
    }
    let numbers: Vec<_> =
        (first..first + count).map(|index| line.number(index, "a coefficient")).collect::<Result<_>>()?;
    match numbers.iter().find(|number| number.abs() > 1e6) {
        Some(number) => Err(line.error(format!("the coefficient {number:e} is above a million hartree"))),
        None => Ok(numbers),
    }
}
