//! CP2K's `.task` files: one product of two primitives, with the results that CP2K gets for it.

use std::iter::Peekable;

use consort_sdk::{Error, Result};

use super::{Line, lines};
use crate::basis::HIGHEST_L;
use crate::cell::{FARTHEST, Matrix, Vector};
use crate::polynomial::terms;

const MOST_POINTS: usize = 1 << 27;

/// One of the two primitives.
pub struct Side {
    pub exponent: f64,
    pub lowest: usize,
    pub highest: usize,
}

pub struct TaskFile {
    pub orthorhombic: bool,
    pub mask: u32,
    pub func: i64,
    pub sides: [Side; 2],
    pub scale: f64,
    pub steps: Matrix,
    pub place: Vector,
    pub offset: Vector,
    pub full: [usize; 3],
    pub counts: [usize; 3],
    pub corner: [i32; 3],
    pub border: [usize; 3],
    pub radius: f64,
    /// These two have a row for each Cartesian function of the first side.
    pub weights: Vec<f64>,
    pub integrals: Vec<f64>,
    /// With z fastest.
    pub grid: Vec<f64>,
    pub gradients: [Vector; 2],
    pub virial: Matrix,
}

impl Side {
    /// The place of its first function among all Cartesian ones.
    fn first(&self) -> usize {
        self.lowest.checked_sub(1).map_or(0, terms)
    }

    pub fn functions(&self) -> usize {
        terms(self.highest) - self.first()
    }
}

struct Reader<'a, I: Iterator<Item = Line<'a>>> {
    lines: Peekable<I>,
    last: Line<'a>,
}

impl<'a, I: Iterator<Item = Line<'a>>> Reader<'a, I> {
    fn key(&mut self, key: &str) -> Result<Line<'a>> {
        self.last =
            self.lines.next().ok_or_else(|| self.last.error(format!("the file ends before `{key}`")))?;
        match self.last.words().next() {
            Some(word) if word == key => Ok(self.last),
            word => Err(self.last.error(format!("expected `{key}`, found `{}`", word.unwrap_or_default()))),
        }
    }

    fn count(&mut self, key: &str, most: usize) -> Result<usize> {
        self.key(key)?.count(1, key, 0, most)
    }

    fn number(&mut self, key: &str, least: f64, most: f64) -> Result<f64> {
        let number = self.key(key)?.number(1, "a number")?;
        if !(least..=most).contains(&number) {
            return Err(self.last.error(format!("`{key}` is not between {least:e} and {most:e}")));
        }
        Ok(number)
    }

    fn vector(&mut self, key: &str, most: f64) -> Result<Vector> {
        let vector = self.key(key)?.numbers(1, "three numbers")?;
        if vector.iter().any(|value| value.abs() > most) {
            return Err(self.last.error(format!("`{key}` is beyond {most:e}")));
        }
        Ok(vector)
    }

    fn wholes(&mut self, key: &str, least: i64, most: [usize; 3]) -> Result<[i64; 3]> {
        let line = self.key(key)?;
        let [x, y, z] = [0, 1, 2].map(|k| line.whole(k + 1, key, least, most[k] as i64));
        Ok([x?, y?, z?])
    }

    fn matrix(&mut self, key: &str) -> Result<Matrix> {
        let mut row =
            |row| self.key(key)?.count(1, "the row", row, row).and(self.last.numbers(2, "three numbers"));
        Ok([row(0)?, row(1)?, row(2)?])
    }

    /// Lines of `key second first value`, which must cover the functions of both sides.
    fn block(
        &mut self,
        key: &str,
        sides: &[Side; 2],
        offsets: [usize; 2],
        sizes: [usize; 2],
    ) -> Result<Vec<f64>> {
        let mut values = vec![None; sides[0].functions() * sides[1].functions()];
        while self.lines.peek().is_some_and(|line| line.words().next() == Some(key)) {
            let line = self.key(key)?;
            let [row, column] = [0, 1].map(|side| {
                let index = line.count(2 - side, "an index", 0, sizes[side].saturating_sub(1))?;
                let own = index.checked_sub(offsets[side] + sides[side].first());
                Ok::<_, Error>(own.filter(|&own| own < sides[side].functions()))
            });
            let value = line.number(3, "a number")?;
            if let (Some(row), Some(column)) = (row?, column?)
                && values[row * sides[1].functions() + column].replace(value).is_some()
            {
                return Err(line.error("this element is given twice"));
            }
        }
        let complete: Option<_> = values.into_iter().collect();
        complete.ok_or_else(|| self.last.error(format!("`{key}` lacks elements that the ranges of l need")))
    }
}

pub fn read(path: &str, text: &str) -> Result<TaskFile> {
    let mut lines = lines(path, text).peekable();
    let Some(last) = lines.next().filter(|line| line.words().eq(["#Grid", "task", "v10"])) else {
        return Err(Error::input(format!("{path}:1: expected `#Grid task v10`"))
            .help("give a task that CP2K's grid library wrote in that version"));
    };
    let mut file = Reader { lines, last };
    let (orthorhombic, mask) = (file.count("orthorhombic", 1)? == 1, file.count("border_mask", 63)? as u32);
    let func = file.count("func", 9999)? as i64;
    let mut side = |highest, lowest| {
        let highest = file.count(highest, HIGHEST_L)?;
        Ok::<_, Error>(Side { exponent: 0.0, highest, lowest: file.count(lowest, highest)? })
    };
    let mut sides = [side("la_max", "la_min")?, side("lb_max", "lb_min")?];
    sides[0].exponent = file.number("zeta", 0.0, 1e12)?;
    sides[1].exponent = file.number("zetb", (1e-6 - sides[0].exponent).max(0.0), 1e12)?;
    let (scale, steps) = (file.number("rscale", -1e100, 1e100)?, file.matrix("dh")?);
    file.matrix("dh_inv")?;
    let (place, offset) = (file.vector("ra", FARTHEST)?, file.vector("rab", FARTHEST)?);
    let full = file.wholes("npts_global", 1, [1 << 14; 3])?.map(|n| n as usize);
    let counts = file.wholes("npts_local", 1, full)?.map(|n| n as usize);
    if counts.iter().product::<usize>() > MOST_POINTS {
        return Err(file.last.error(format!("the grid has more than {MOST_POINTS} points")));
    }
    let corner = file.wholes("shift_local", -(1 << 20), [1 << 20; 3])?.map(|n| n as i32);
    let border = file.wholes("border_width", 0, counts)?.map(|n| n as usize);
    let radius = file.number("radius", 0.0, 1e4)?;
    let mut indices =
        |keys: [&str; 2]| Ok::<_, Error>([file.count(keys[0], 1 << 20)?, file.count(keys[1], 1 << 20)?]);
    let (offsets, sizes) = (indices(["o1", "o2"])?, indices(["n1", "n2"])?);
    let weights = file.block("pab", &sides, offsets, sizes)?;
    let mut grid = vec![0.0; counts.iter().product()];
    for _ in 0..file.count("ngrid_nonzero", grid.len())? {
        let [x, y, z] = file.wholes("grid", 0, counts.map(|n| n - 1))?.map(|n| n as usize);
        grid[(x * counts[1] + y) * counts[2] + z] = file.last.number(4, "a number")?;
    }
    let integrals = file.block("hab", &sides, offsets, sizes)?;
    let gradients = [file.vector("force_a", f64::MAX)?, file.vector("force_b", f64::MAX)?];
    let virial = file.matrix("virial")?;
    file.key("#THE_END")?;
    Ok(TaskFile {
        orthorhombic,
        mask,
        func,
        sides,
        scale,
        steps,
        place,
        offset,
        full,
        counts,
        corner,
        border,
        radius,
        weights,
        integrals,
        grid,
        gradients,
        virial,
    })
}
