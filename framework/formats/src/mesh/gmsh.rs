//! Gmsh's meshes, in versions 2.2 and 4.1, as text or binary.

use std::borrow::Cow;
use std::collections::HashMap;

use consort_sdk::Result;

use super::{Cell, Mesh, Node, Segment};
use crate::Datum;
use crate::beside::{Open, read_prj};
use crate::file::Input;
use crate::words::Words;

const SAVE_AGAIN: &str = "save the mesh again: gmsh IN.msh -save -format msh22 -o OUT.msh";

pub fn read(input: &Input, open: Open) -> Result<Datum> {
    let head = String::from_utf8_lossy(&input.bytes[..input.bytes.len().min(64)]);
    let binary = matches!(head.split_whitespace().collect::<Vec<_>>()[..], ["$MeshFormat", _, "1", ..]);
    let text = if binary { Cow::default() } else { input.text()? };
    let mut file = Gmsh {
        words: Words::new(input, if binary { &input.bytes } else { text.as_bytes() }),
        blocks: false,
        swapped: false,
        groups: HashMap::new(),
        names: HashMap::new(),
        lines: Vec::new(),
        mesh: Mesh::default(),
    };
    file.sections(binary)?;
    let Gmsh { words, mut mesh, names, lines, .. } = file;
    if mesh.cells.is_empty() {
        return Err(input.error("the mesh has no triangles or quadrilaterals").help(
            "mesh the surface with `gmsh -2`; if there are physical groups, one must be a Physical Surface",
        ));
    }
    let mut known = HashMap::new();
    for (group, ends, place) in lines {
        let line = mesh.line(&names.get(&group).cloned().unwrap_or_else(|| group.to_string()), &mut known);
        mesh.segments.push(Segment { line, ends, place });
    }
    mesh.datum(input, read_prj(input, open)?, &|place, cause| words.error_at(place, cause))
}

struct Gmsh<'a> {
    words: Words<'a>,
    /// Version 4.1 lists nodes and elements in blocks, one for each entity.
    blocks: bool,
    /// Whether binary numbers are big-endian.
    swapped: bool,
    /// The physical groups of each entity, by its dimension and tag.
    groups: HashMap<[i64; 2], Vec<i64>>,
    /// Of physical lines.
    names: HashMap<i64, String>,
    /// Each segment's group, ends and place.
    lines: Vec<(i64, [i64; 2], usize)>,
    mesh: Mesh,
}

impl Gmsh<'_> {
    fn sections(&mut self, binary: bool) -> Result<()> {
        self.format(binary)?;
        while !self.words.is_done() {
            let name = self.words.parsed("a section such as $Nodes", |word| word.strip_prefix('$'))?;
            let end = format!("$End{name}");
            self.words.rest_of_line();
            match (name, self.blocks) {
                ("PhysicalNames", _) => self.physical_names()?,
                ("Entities", true) => self.entities()?,
                ("Nodes", true) => self.node_blocks()?,
                ("Nodes", false) => self.node_list()?,
                ("Elements", true) => self.element_blocks()?,
                ("Elements", false) => self.element_list()?,
                ("PartitionedEntities" | "ParametricNodes", _) => {
                    return Err(self.words.error(format!("Consort cannot read ${name}")).help(SAVE_AGAIN));
                }
                _ => {
                    self.words.skip_past(&end)?;
                    continue;
                }
            }
            self.expect(&end)?;
        }
        Ok(())
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        self.words.parsed(mark, |word| (word == mark).then_some(()))
    }

    fn format(&mut self, binary: bool) -> Result<()> {
        self.expect("$MeshFormat").map_err(|error| error.help("check that this is a mesh from Gmsh"))?;
        let blocks =
            |version: &str| (version == "4.1" || version.starts_with('2')).then_some(version == "4.1");
        self.blocks =
            self.words.parsed("version 2.2 or 4.1", blocks).map_err(|error| error.help(SAVE_AGAIN))?;
        self.words.skip(1, "the file's type")?;
        if binary {
            self.expect("8").map_err(|error| error.help(SAVE_AGAIN))?;
            self.words.binary = true;
        }
        self.words.rest_of_line();
        self.swapped = binary && self.words.raw("the number one")? == 1i32.to_be_bytes();
        self.expect("$EndMeshFormat")
    }

    fn raw<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let mut bytes = self.words.raw(what)?;
        if self.swapped {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn integer(&mut self, what: &str) -> Result<i64> {
        if self.words.binary {
            Ok(i32::from_le_bytes(self.raw(what)?).into())
        } else {
            self.words.integer(what)
        }
    }

    /// A count or a tag, which version 4.1 holds in eight bytes.
    fn size(&mut self, what: &str) -> Result<i64> {
        if self.words.binary && self.blocks {
            self.raw(what).map(i64::from_le_bytes)
        } else {
            self.integer(what)
        }
    }

    fn number(&mut self) -> Result<f64> {
        const WHAT: &str = "a coordinate";
        if self.words.binary { self.raw(WHAT).map(f64::from_le_bytes) } else { self.words.number(WHAT) }
    }

    fn position(&mut self) -> Result<[f64; 3]> {
        let position = [self.number()?, self.number()?, self.number()?];
        let finite = position.iter().all(|value| value.is_finite());
        finite
            .then_some(position)
            .ok_or_else(|| self.words.error("a coordinate is not finite").help(SAVE_AGAIN))
    }

    /// These are text even in a binary file.
    fn physical_names(&mut self) -> Result<()> {
        for _ in 0..self.words.count("the number of names")? {
            let (dimension, group) =
                (self.words.integer("a dimension")?, self.words.integer("a physical tag")?);
            let name = String::from_utf8_lossy(self.words.rest_of_line()).trim_matches('"').to_owned();
            match dimension {
                1 => drop(self.names.insert(group, name)),
                2 => self.mesh.material_names.push((name, group)),
                _ => {}
            }
        }
        Ok(())
    }

    /// A count, and that many tags. A sign gives only an orientation.
    fn tags(&mut self) -> Result<Vec<i64>> {
        (0..self.size("the number of tags")?)
            .map(|_| self.integer("a tag").map(i64::saturating_abs))
            .collect()
    }

    fn entities(&mut self) -> Result<()> {
        let counts = (0..4).map(|_| self.size("a number of entities")).collect::<Result<Vec<_>>>()?;
        for (dimension, count) in (0..).zip(counts) {
            for _ in 0..count {
                let tag = self.integer("an entity's tag")?;
                // A point's position, or the box around anything else.
                (0..if dimension == 0 { 3 } else { 6 }).try_for_each(|_| self.number().map(drop))?;
                let groups = self.tags()?;
                self.groups.insert([dimension, tag], groups);
                if dimension > 0 {
                    self.tags()?;
                }
            }
        }
        Ok(())
    }

    /// Version 2.2 gives the length of a list as text.
    fn length(&mut self, what: &str) -> Result<usize> {
        self.words.count(what).inspect(|_| _ = self.words.rest_of_line())
    }

    fn node_list(&mut self) -> Result<()> {
        for _ in 0..self.length("the number of nodes")? {
            let node = Node {
                id: self.size("a node's tag")?,
                place: self.words.place(),
                position: self.position()?,
            };
            self.mesh.nodes.push(node);
        }
        Ok(())
    }

    fn block_count(&mut self) -> Result<i64> {
        let blocks = self.size("the number of blocks")?;
        (0..3).try_for_each(|_| self.size("a count and a range of tags").map(drop))?;
        Ok(blocks)
    }

    /// A block's entity, its kind of contents, and their number.
    fn block(&mut self) -> Result<([i64; 2], i64, i64)> {
        let entity = [self.integer("a block's dimension")?, self.integer("a block's entity")?];
        Ok((entity, self.integer("a block's type")?, self.size("a block's length")?))
    }

    fn node_blocks(&mut self) -> Result<()> {
        for _ in 0..self.block_count()? {
            let (([dimension, _], parametric, count), first) = (self.block()?, self.mesh.nodes.len());
            for _ in 0..count {
                let node =
                    Node { id: self.size("a node's tag")?, place: self.words.place(), position: [0.0; 3] };
                self.mesh.nodes.push(node);
            }
            for row in first..self.mesh.nodes.len() {
                self.mesh.nodes[row].position = self.position()?;
                (0..if parametric == 0 { 0 } else { dimension }).try_for_each(|_| self.number().map(drop))?;
            }
        }
        Ok(())
    }

    fn element_blocks(&mut self) -> Result<()> {
        for _ in 0..self.block_count()? {
            let (entity, kind, count) = self.block()?;
            let groups = self.groups.get(&entity).cloned().unwrap_or_default();
            for _ in 0..count {
                let id = self.size("an element's tag")?;
                self.element(id, kind, &groups)?;
            }
        }
        Ok(())
    }

    fn element_list(&mut self) -> Result<()> {
        // In binary, a run of elements shares one type and one number of tags.
        let (mut kind, mut run, mut tags) = (0, 0, 0);
        for _ in 0..self.length("the number of elements")? {
            if self.words.binary && run == 0 {
                [kind, run, tags] =
                    [self.integer("a type")?, self.integer("a count")?, self.integer("a count")?];
            }
            let id = self.integer("an element's tag")?;
            match self.words.binary {
                true => run -= 1,
                false => {
                    [kind, tags] = [self.integer("an element's type")?, self.integer("the number of tags")?]
                }
            }
            let group = if tags > 0 { self.integer("a physical tag")?.saturating_abs() } else { 0 };
            (1..tags).try_for_each(|_| self.integer("a tag").map(drop))?;
            self.element(id, kind, &[group][..usize::from(group != 0)])?;
        }
        Ok(())
    }

    fn element(&mut self, id: i64, kind: i64, groups: &[i64]) -> Result<()> {
        let place = self.words.place();
        let (corners, nodes) = shape(kind).ok_or_else(|| {
            let cause = format!("element {id} has type {kind}, which is no line, triangle or quadrilateral");
            self.words.error(cause).help("Consort reads surface meshes, as `gmsh -2` makes them")
        })?;
        let mut ids = [0; 4];
        for node in 0..nodes {
            let id = self.size("an element's node")?;
            match node {
                0 => ids = [id; 4],
                _ if node < corners => ids[node] = id,
                _ => {}
            }
        }
        // Version 2.2 repeats an element for each of its groups.
        let repeated = self.mesh.cells.last().is_some_and(|last| last.corners == ids);
        if corners == 2 {
            self.lines.extend(groups.iter().map(|&group| (group, [ids[0], ids[1]], place)));
        } else if corners > 2 && !repeated {
            self.mesh.cells.push(Cell {
                id,
                corners: ids,
                material: groups.first().copied().unwrap_or(0),
                place,
            });
        }
        Ok(())
    }
}

/// The corners and nodes of an element type, up to the fifth order. Corners come first.
fn shape(kind: i64) -> Option<(usize, usize)> {
    const TYPES: [&[(i64, usize)]; 4] = [
        &[(15, 1)],
        &[(1, 2), (8, 3), (26, 4), (27, 5), (28, 6)],
        &[(2, 3), (9, 6), (20, 9), (21, 10), (22, 12), (23, 15), (24, 15), (25, 21)],
        &[(3, 4), (10, 9), (16, 8), (36, 16), (37, 25), (38, 36), (39, 12), (40, 16), (41, 20)],
    ];
    (1..)
        .zip(TYPES)
        .find_map(|(corners, types)| Some((corners, types.iter().find(|(own, _)| *own == kind)?.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file from a pattern in which `i3`, `s3` and `d3` are an `int`, a `size_t` and a `double`.
    fn file(pattern: &str, big_endian: bool) -> Input {
        let mut bytes = Vec::new();
        for word in pattern.split(' ') {
            let mut number = match word.split_at(1) {
                ("i", digits) => digits.parse::<i32>().unwrap().to_le_bytes().to_vec(),
                ("s", digits) => digits.parse::<u64>().unwrap().to_le_bytes().to_vec(),
                ("d", digits) => digits.parse::<f64>().unwrap().to_le_bytes().to_vec(),
                _ => {
                    bytes.extend(word.replace('_', " ").bytes());
                    continue;
                }
            };
            if big_endian {
                number.reverse();
            }
            bytes.extend(number);
        }
        Input::from_bytes("f.msh", bytes)
    }

    #[test]
    fn binary_agrees_with_text_and_cannot_be_cut() {
        let text = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n3\n10 0 0 1\n13 2 0 1\n32 0 2 1\n$EndNodes\n\
                    $Elements\n1\n9 2 2 5 1 10 13 32\n$EndElements\n";
        let right = read(&Input::from_bytes("f.msh", text), &Input::open).unwrap();
        let patterns = [
            "$MeshFormat\n2.2_1_8\n i1 \n$EndMeshFormat\n$Nodes\n3\n i10 d0 d0 d1 i13 d2 d0 d1 i32 d0 d2 d1 \
             \n$EndNodes\n$Elements\n1\n i2 i1 i2 i9 i5 i1 i10 i13 i32 \n$EndElements",
            "$MeshFormat\n4.1_1_8\n i1 \n$EndMeshFormat\n$Entities\n s0 s0 s1 s0 i1 d0 d0 d1 d2 d2 d1 s1 i5 s0 \
             \n$EndEntities\n$Nodes\n s1 s3 s10 s32 i2 i1 i0 s3 s10 s13 s32 d0 d0 d1 d2 d0 d1 d0 d2 d1 \
             \n$EndNodes\n$Elements\n s1 s1 s9 s9 i2 i1 i2 s1 s9 s10 s13 s32 \n$EndElements",
        ];
        for pattern in patterns {
            for big_endian in [false, true] {
                let mut input = file(pattern, big_endian);
                assert_eq!(read(&input, &Input::open).unwrap(), right);
                while input.bytes.pop().is_some() {
                    assert!(read(&input, &Input::open).is_err());
                }
            }
        }
    }
}
