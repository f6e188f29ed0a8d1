//! The `.2dm` meshes of SMS, which have a card on each line.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::Path;

use consort_geo::Crs;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use super::{Cell, Mesh, Node, Segment, metres_per_unit};
use crate::beside::{Open, read_prj};
use crate::file::{Input, write_whole};
use crate::text::{Watcher, excerpt, pieces, write_chunked};
use crate::words::whole;
use crate::{Datum, number};

/// Each element's card, its number of nodes, and which of them are corners.
const ELEMENTS: [(&str, usize, [usize; 4]); 5] = [
    ("E3T", 3, [0, 1, 2, 0]),
    ("E4Q", 4, [0, 1, 2, 3]),
    ("E6T", 6, [0, 2, 4, 0]),
    ("E8Q", 8, [0, 2, 4, 6]),
    ("E9Q", 9, [0, 2, 4, 6]),
];

/// The cards of some lines.
#[derive(Default)]
struct Cards<'a> {
    mesh: Mesh,
    /// The line and the words of each `NS` card.
    strings: Vec<(usize, &'a str)>,
    /// The nodes in the middles of sides.
    middles: Vec<i64>,
}

pub fn read(input: &Input, open: Open) -> Result<Datum> {
    let text = input.text()?;
    let parts: Vec<_> =
        pieces(&text).into_par_iter().map(|(first, piece)| cards(input, first, piece)).collect();
    let (mut mesh, mut strings, mut middles) = (Mesh::default(), Vec::new(), HashSet::new());
    for part in parts {
        let part = part?;
        mesh.nodes.extend(part.mesh.nodes);
        mesh.cells.extend(part.mesh.cells);
        mesh.material_names.extend(part.mesh.material_names);
        strings.extend(part.strings);
        middles.extend(part.middles);
    }
    if mesh.cells.is_empty() {
        return Err(input
            .error("no E3T or E4Q card gives any element")
            .help("check that this is a whole .2dm mesh"));
    }
    node_strings(input, &strings, &middles, &mut mesh)?;
    mesh.datum(input, read_prj(input, open)?, &|line, cause| input.error_at(line, cause))
}

fn cards<'a>(input: &Input, first: usize, text: &'a str) -> Result<Cards<'a>> {
    let mut cards = Cards::default();
    for (line, place) in text.lines().zip(first..) {
        let (card, rest) = first_word(line);
        let mut words = rest.split_ascii_whitespace();
        let refuse = |what: &str| {
            input
                .error_at(place, format!("expected {what}: `{}`", excerpt(line)))
                .help("check that the line is whole")
        };
        if card.eq_ignore_ascii_case("ND") {
            let id = words.next().and_then(whole);
            let position = [(); 3].map(|()| words.next().and_then(number::parse));
            let (Some(id), [Some(x), Some(y), Some(z)]) = (id, position) else {
                return Err(refuse("an id, x, y and z"));
            };
            cards.mesh.nodes.push(Node { id, position: [x, y, z], place });
        } else if let Some((_, count, corners)) =
            ELEMENTS.iter().find(|(own, ..)| card.eq_ignore_ascii_case(own))
        {
            let misfit = || refuse(&format!("an id, {count} nodes and a material, all whole numbers"));
            let mut numbers = [0; 10];
            for number in &mut numbers[..=*count] {
                *number = words.next().and_then(whole).ok_or_else(misfit)?;
            }
            let [id, nodes @ ..] = numbers;
            let material = words.next().map_or(Some(0), whole).ok_or_else(misfit)?;
            cards.mesh.cells.push(Cell { id, corners: corners.map(|corner| nodes[corner]), material, place });
            cards.middles.extend(nodes[..if *count > 4 { *count } else { 0 }].iter().skip(1).step_by(2));
        } else if card.eq_ignore_ascii_case("NS") {
            cards.strings.push((place, rest));
        } else if card.eq_ignore_ascii_case("MAT") {
            // Models use the same card for a material's numbers.
            let (id, name) = first_word(rest);
            let name = name.strip_prefix('"').and_then(|name| Some(name.split_once('"')?.0.to_owned()));
            cards.mesh.material_names.extend(name.zip(whole(id)));
        } else if is_mistyped_element(card) && words.take(4).filter_map(whole).count() == 4 {
            return Err(refuse("the element E3T, E4Q, E6T, E8Q or E9Q").help("correct its card"));
        }
    }
    Ok(cards)
}

/// A short card with an `E` or a digit in it, other than those of elements along lines.
fn is_mistyped_element(card: &str) -> bool {
    let card = card.to_ascii_uppercase();
    let looks_like = card.starts_with('E') || card.contains(|c: char| c.is_ascii_digit());
    card.len() <= 4 && looks_like && !["E2L", "E3L"].contains(&card.as_str())
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// A string runs over cards up to a negative id, after which may come its number, its name, or both.
fn node_strings(
    input: &Input,
    cards: &[(usize, &str)],
    middles: &HashSet<i64>,
    mesh: &mut Mesh,
) -> Result<()> {
    const RULE: &str = "a node string lists node ids, and its last is negative";
    let (mut nodes, mut known, mut count) = (Vec::new(), HashMap::new(), 0);
    for &(place, mut rest) in cards {
        while !rest.is_empty() {
            let word;
            (word, rest) = first_word(rest);
            let refuse = || input.error_at(place, format!("`{}` is not a node", excerpt(word))).help(RULE);
            let id = whole(word).ok_or_else(refuse)?;
            nodes.push((id.saturating_abs(), place));
            if id < 0 {
                count += 1;
                let name = match first_word(rest) {
                    ("", _) => &count.to_string(),
                    (number, name) if whole(number).is_some() && !name.is_empty() => name,
                    _ => rest,
                };
                let line = mesh.line(name.trim_matches('"'), &mut known);
                nodes.retain(|(id, _)| !middles.contains(id));
                let segment =
                    |pair: &[(i64, usize)]| Segment { line, ends: [pair[0].0, pair[1].0], place: pair[1].1 };
                mesh.segments.extend(nodes.windows(2).map(segment));
                nodes.clear();
                break;
            }
        }
    }
    nodes
        .last()
        .map_or(Ok(()), |&(_, place)| Err(input.error_at(place, "the node string has no end").help(RULE)))
}

pub fn write(path: &Path, mesh: &Datum, watcher: Watcher) -> Result<()> {
    const SHAPE: &str = "a mesh is a map with `nodes` of shape [n, 3] and `cells` of shape [m, 3] or [m, 4]";
    let Datum::Map(entries) = mesh else { return Err(mesh.mismatch("a mesh").help(SHAPE)) };
    let entry = |name: &str| {
        entries.iter().find(|(own, item)| own == name && *item != Datum::Null).map(|(_, item)| item)
    };
    let need =
        |name: &str| entry(name).ok_or_else(|| Error::input(format!("the mesh has no `{name}`")).help(SHAPE));
    let named = |name: &str| match entry(name) {
        None => Ok(&[][..]),
        Some(Datum::Map(entries)) => Ok(&entries[..]),
        Some(other) => Err(other.mismatch("a map").within(format!("`{name}`"))),
    };
    let crs = match entry("crs") {
        None => None,
        Some(Datum::Text(text)) => Some(Crs::parse(text)?),
        Some(other) => return Err(other.mismatch("text").within("`crs`")),
    };
    let (nodes, cells) = (need("nodes")?.array()?, need("cells")?.array()?);
    let (&[node_count, axes @ (2 | 3)], &[count, width @ (3 | 4)]) = (nodes.shape(), cells.shape()) else {
        return Err(Error::input(format!(
            "the mesh has the shapes {:?} and {:?}",
            nodes.shape(),
            cells.shape()
        ))
        .help(SHAPE));
    };
    let nodes = if nodes.unit.is_none() { nodes } else { nodes.to(&Unit::parse("m")?)? };
    let (nodes, factors) = (nodes.numbers()?, crs.as_ref().map_or([1.0; 3], metres_per_unit));
    if !nodes.iter().all(|value| value.is_finite()) {
        return Err(Error::input("a node of the mesh is not at a finite position"));
    }
    let is_node = |row: i64| (0..node_count as i64).contains(&row);
    let cells =
        whole_numbers(need("cells")?, "cells", |index, row| is_node(row) || row == -1 && index % width == 3)?;
    let column = |name: &str, default: fn(i64) -> i64, least: i64| match entry(name) {
        None => Ok((1..=count as i64).map(default).collect()),
        Some(values) => Some(whole_numbers(values, name, |_, value| value >= least)?)
            .filter(|values| values.len() == count)
            .ok_or_else(|| {
                Error::input(format!("`{name}` must have one number for each of the {count} cells"))
            }),
    };
    let (ids, materials) = (column("ids", |id| id, 0)?, column("materials", |_| 1, i64::MIN)?);
    let mut tail = String::new();
    for (name, ends) in named("lines")? {
        if !matches!(ends.array()?.shape(), [_, 2]) {
            return Err(ends.mismatch("pairs of nodes").within(format!("the line `{name}`")));
        }
        tail += &string_cards(name, whole_numbers(ends, name, |_, row| is_node(row))?.as_chunks().0);
    }
    for (name, material) in named("material_names")? {
        tail += &format!("MAT {} {}\n", material.integer()?, quoted(name));
    }

    let card = |index: usize, text: &mut Vec<u8>| {
        if let Some(node) = index.checked_sub(count) {
            write!(text, "ND {}", node + 1)?;
            for (axis, factor) in factors.iter().enumerate() {
                text.push(b' ');
                number::push_exact(if axis < axes { nodes[node * axes + axis] / factor } else { 0.0 }, text);
            }
            return writeln!(text);
        }
        let [a, b, c, d] = std::array::from_fn(|k| if k < width { cells[index * width + k] + 1 } else { 0 });
        match d {
            0 => writeln!(text, "E3T {} {a} {b} {c} {}", ids[index], materials[index]),
            _ => writeln!(text, "E4Q {} {a} {b} {c} {d} {}", ids[index], materials[index]),
        }
    };
    write_whole(path, |file| {
        file.write_all(b"MESH2D\nNUM_MATERIALS_PER_ELEM 1\n")?;
        write_chunked(file, count + node_count, 1 << 13, watcher, |mut range, text| {
            range.try_for_each(|index| card(index, text)).expect("writing to memory cannot fail");
        })?;
        file.write_all(tail.as_bytes())
    })
}

/// `fits` is given each number's index and value.
fn whole_numbers(values: &Datum, name: &str, fits: impl Fn(usize, i64) -> bool) -> Result<Vec<i64>> {
    let check = |(index, &value): (usize, &f64)| match value.fract() == 0.0 && fits(index, value as i64) {
        true => Ok(value as i64),
        false => Err(Error::input(format!("the mesh's `{name}` cannot hold {value}"))
            .help("cells and lines hold rows of `nodes`, counted from 0; a triangle's fourth is -1")),
    };
    values.array()?.numbers()?.iter().enumerate().map(check).collect()
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace(['"', '\n', '\r'], " "))
}

/// A node string for each run of segments that join end to start, with ten ids to a card.
fn string_cards(name: &str, segments: &[[i64; 2]]) -> String {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let name = if plain { name.into() } else { quoted(name) };
    let string = |run: &[[i64; 2]]| {
        let ids = run.iter().map(|[start, _]| start + 1).chain([-run[run.len() - 1][1] - 1]);
        let ids: Vec<_> = ids.map(|id| id.to_string()).collect();
        format!("NS {} {name}\n", ids.chunks(10).map(|ids| ids.join(" ")).collect::<Vec<_>>().join("\nNS "))
    };
    segments.chunk_by(|a, b| a[1] == b[0]).map(string).collect()
}
