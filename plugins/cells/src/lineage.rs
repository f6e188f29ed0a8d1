//! Who came from whom, and how each life ended.

use std::collections::HashMap;
use std::fmt::Write;

use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, Array, Error, Given, Param, Result, Value};

use crate::fates::Fate;

#[derive(Default)]
pub struct Lineage {
    pub next_id: i64,
    /// Each cell's id and parent, and the minute of its birth.
    births: Vec<[i64; 2]>,
    born: Vec<f64>,
    /// An id and a [`Fate`], and its minute.
    ends: Vec<[i64; 2]>,
    ended: Vec<f64>,
}

/// A cell's id, parent, birth, and its fate and when that came.
type Life = (i64, i64, f64, Option<(i64, f64)>);

impl Lineage {
    pub fn begin(&mut self, id: i64, parent: i64, minutes: f64) {
        self.next_id = self.next_id.max(id + 1);
        self.births.push([id, parent]);
        self.born.push(minutes);
    }

    pub fn end(&mut self, id: i64, fate: Fate, minutes: f64) {
        self.ends.push([id, fate as i64]);
        self.ended.push(minutes);
    }

    /// In the order of their ids.
    fn lives(&self) -> Vec<Life> {
        let ends: HashMap<_, _> =
            self.ends.iter().zip(&self.ended).map(|(&[id, fate], &at)| (id, (fate, at))).collect();
        let mut lives: Vec<_> = self
            .births
            .iter()
            .zip(&self.born)
            .map(|(&[id, parent], &born)| (id, parent, born, ends.get(&id).copied()))
            .collect();
        lives.sort_by_key(|life| life.0);
        lives
    }

    pub fn table(&self) -> Result<AnyTable> {
        let (lives, minutes) = (self.lives(), Unit::parse("min")?);
        let numbers = |values: Array, unit: &Unit| Given::array(values, unit.clone());
        let whole = |values: Vec<i64>| numbers(Array::new(&values, &[values.len()]), &Unit::default());
        let times = |values: Vec<f64>| numbers(Array::new(&values, &[values.len()]), &minutes);
        let rows = lives.iter().map(|life| life.3.map_or(0, |(fate, _)| fate as u32 - 1)).collect();
        let words = ["alive", "died", "necrosed", "removed", "escaped"].map(String::from).into();
        Ok(AnyTable(vec![
            ("id".into(), whole(lives.iter().map(|life| life.0).collect())),
            ("parent".into(), whole(lives.iter().map(|life| life.1).collect())),
            ("born".into(), times(lives.iter().map(|life| life.2).collect())),
            ("ended".into(), times(lives.iter().map(|life| life.3.map_or(f64::NAN, |(_, at)| at)).collect())),
            ("fate".into(), Given::Labels { words, rows, flaw: None }),
        ]))
    }

    /// A tree for each cell that has no mother here. A fork is a division, a leaf is named by its id, and
    /// lengths are in minutes.
    pub fn newick(&self, now: f64) -> String {
        enum Next {
            /// A cell's life after so many of its divisions.
            Branch(usize, usize, f64),
            Comma,
            Close(f64),
        }
        let lives = self.lives();
        let (mut daughters, mut roots, mut text) = (vec![Vec::new(); lives.len()], Vec::new(), String::new());
        for (place, life) in lives.iter().enumerate() {
            match lives.binary_search_by_key(&life.1, |own| own.0) {
                Ok(mother) if mother < place => daughters[mother].push(place),
                _ => roots.push(place),
            }
        }
        // A line of descent may be too long for recursion.
        for root in roots {
            let mut stack = vec![Next::Branch(root, 0, lives[root].2)];
            while let Some(next) = stack.pop() {
                let _ = match next {
                    Next::Comma => write!(text, ","),
                    Next::Close(length) => write!(text, "):{length}"),
                    Next::Branch(cell, divisions, from) => match daughters[cell].get(divisions) {
                        None => write!(
                            text,
                            "{}:{}",
                            lives[cell].0,
                            lives[cell].3.map_or(now, |(_, at)| at) - from
                        ),
                        Some(&daughter) => {
                            let at = lives[daughter].2;
                            stack.extend([
                                Next::Close(at - from),
                                Next::Branch(daughter, 0, at),
                                Next::Comma,
                                Next::Branch(cell, divisions + 1, at),
                            ]);
                            write!(text, "(")
                        }
                    },
                };
            }
            text += ";\n";
        }
        text
    }

    pub fn save(&self) -> Value {
        let pairs = |rows: &[[i64; 2]]| Value::Array(Array::new(rows.as_flattened(), &[rows.len(), 2]));
        Value::map([
            ("next_id", self.next_id.into_value()),
            ("births", pairs(&self.births)),
            ("born", self.born.clone().into_value()),
            ("ends", pairs(&self.ends)),
            ("ended", self.ended.clone().into_value()),
        ])
    }

    pub fn load(mut saved: Value) -> Result<Self> {
        let mut pairs =
            |name| saved.extract::<Array>(name).map(|rows| rows.to_vec::<i64>().as_chunks().0.to_vec());
        let (births, ends): (Vec<[i64; 2]>, Vec<[i64; 2]>) = (pairs("births")?, pairs("ends")?);
        if ends.iter().any(|end| !(Fate::Die as i64..=Fate::Escape as i64).contains(&end[1])) {
            return Err(Error::input("the saved lineage has an unknown fate"));
        }
        Ok(Self {
            next_id: saved.extract("next_id")?,
            births,
            ends,
            born: saved.extract("born")?,
            ended: saved.extract("ended")?,
        })
    }
}
