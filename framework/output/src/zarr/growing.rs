//! An array that grows along its first axis.
//!
//! A chunk's file has its full size from the start, and rows are written into it in place. Those that
//! the metadata counts never change, so a reader needs no lock and a kill tears nothing.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use consort_formats::file::{folder_of, unreadable, unwritable};
use consort_formats::memory;
use consort_sdk::{ElementType, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::Writer;
use crate::disk;

/// Small rows share a chunk of up to this size.
const SHARED_CHUNK: usize = 1 << 20;
/// Large rows are cut into chunks of about this size, which are written side by side.
const SLAB: usize = 8 << 20;
/// Less than this is gathered in memory first.
const WORTH_A_WRITE: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Growing {
    key: String,
    metadata: Json,
    row_bytes: usize,
    /// The bytes of the rows that one index of the chunks' first axis covers.
    block_bytes: usize,
    chunk_bytes: usize,
    /// How many axes a row has, and which of them is cut into slabs.
    rank: usize,
    cut: usize,
    /// Rows on disk.
    pub written: usize,
    #[serde(skip)]
    waiting: Vec<u8>,
    #[serde(skip)]
    waiting_rows: usize,
}

/// A stretch of the array's bytes that lies in one chunk.
struct Piece {
    path: PathBuf,
    offset: usize,
    /// From the start of the bytes that were asked for.
    span: Range<usize>,
}

impl Growing {
    pub fn new(
        key: String,
        element: ElementType,
        row: &[usize],
        most_rows_in_chunk: usize,
        dimensions: &[String],
        attributes: Map<String, Json>,
    ) -> Self {
        let row_bytes = row.iter().product::<usize>() * element.bytes();
        let rows = (SHARED_CHUNK / row_bytes.max(1)).clamp(1, most_rows_in_chunk);
        let cut = row.iter().position(|&count| count > 1).unwrap_or(0);
        let mut chunk: Vec<_> = std::iter::once(rows).chain(row.iter().map(|&count| count.max(1))).collect();
        if let Some(count) = chunk.get_mut(cut + 1) {
            *count = count.div_ceil(row_bytes.div_ceil(SLAB).max(1));
        }
        let (name, fill) = match element {
            ElementType::F32 => ("float32", json!("NaN")),
            ElementType::F64 => ("float64", json!("NaN")),
            ElementType::I32 => ("int32", json!(0)),
            ElementType::I64 => ("int64", json!(0)),
            ElementType::U8 => ("uint8", json!(0)),
            ElementType::U16 => ("uint16", json!(0)),
            ElementType::U32 => ("uint32", json!(0)),
            ElementType::U64 => ("uint64", json!(0)),
            ElementType::Bool => ("bool", json!(false)),
        };
        let shape = [&[0], row].concat();
        let metadata = json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "data_type": name,
            "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": chunk } },
            "chunk_key_encoding": { "name": "default", "configuration": { "separator": "." } },
            "fill_value": fill,
            "codecs": [{ "name": "bytes", "configuration": { "endian": "little" } }],
            "attributes": attributes,
            "dimension_names": dimensions,
        });
        Self {
            key,
            metadata,
            row_bytes,
            block_bytes: rows * row_bytes,
            chunk_bytes: chunk.iter().product::<usize>() * element.bytes(),
            rank: row.len(),
            cut,
            written: 0,
            waiting: Vec::new(),
            waiting_rows: 0,
        }
    }

    /// Rows so far, on disk or not.
    pub fn rows(&self) -> usize {
        self.written + self.waiting_rows
    }

    pub fn append(&mut self, store: &Path, rows: usize, bytes: &[u8]) -> Result<()> {
        if self.waiting.len() + bytes.len() >= WORTH_A_WRITE {
            self.spill(store)?;
        }
        if bytes.len() >= WORTH_A_WRITE {
            self.write(store, rows, bytes)?;
            self.written += rows;
        } else {
            self.waiting.extend_from_slice(bytes);
            self.waiting_rows += rows;
        }
        Ok(())
    }

    /// Writes the rows that wait in memory.
    pub fn spill(&mut self, store: &Path) -> Result<()> {
        self.write(store, self.waiting_rows, &self.waiting)?;
        self.written += std::mem::take(&mut self.waiting_rows);
        self.waiting.clear();
        Ok(())
    }

    fn write(&self, store: &Path, rows: usize, bytes: &[u8]) -> Result<()> {
        let pieces = self.pieces(store, self.written..self.written + rows);
        let write = |piece: &Piece| {
            let attempt = || {
                if self.written == 0 {
                    fs::create_dir_all(folder_of(&piece.path))?;
                }
                let file = File::options().write(true).create(true).truncate(false).open(&piece.path)?;
                if piece.offset == 0 && piece.span.len() < self.chunk_bytes {
                    file.set_len(self.chunk_bytes as u64)?;
                }
                file.write_all_at(&bytes[piece.span.clone()], piece.offset as u64)
            };
            attempt().map_err(|error| unwritable(&piece.path, &error))
        };
        let result = if bytes.len() > SHARED_CHUNK {
            disk::in_parallel(&pieces, write)
        } else {
            pieces.iter().try_for_each(write)
        };
        // A full disk needs the room for the metadata of the rows before.
        result.inspect_err(|_| {
            pieces.iter().filter(|piece| piece.offset == 0).for_each(|piece| _ = fs::remove_file(&piece.path))
        })
    }

    fn pieces(&self, store: &Path, rows: Range<usize>) -> Vec<Piece> {
        let (start, end) = (rows.start * self.row_bytes, rows.end * self.row_bytes);
        let (mut pieces, mut at) = (Vec::new(), start);
        while at < end {
            let (block, within) = (at / self.block_bytes, at % self.block_bytes);
            let (slab, offset) = (within / self.chunk_bytes, within % self.chunk_bytes);
            let length = (self.chunk_bytes - offset).min(self.block_bytes - within).min(end - at);
            let indices: String =
                (0..self.rank).map(|axis| format!(".{}", if axis == self.cut { slab } else { 0 })).collect();
            let path = store.join(&self.key).join(format!("c.{block}{indices}"));
            pieces.push(Piece { path, offset, span: at - start..at - start + length });
            at += length;
        }
        pieces
    }

    /// Lets readers see the first `rows`, from the store's next consolidation on.
    pub fn show(&mut self, store: &mut Writer, rows: usize) {
        self.metadata["shape"][0] = rows.into();
        store.list(&self.key, self.metadata.clone());
    }

    pub fn read(&self, store: &Path, rows: Range<usize>) -> Result<Vec<u8>> {
        // They become an array next, which takes as much again or more.
        let size =
            memory::room_for(&format!("reading `{}` back", self.key), &[rows.len(), self.row_bytes], 3)?;
        let mut bytes = vec![0; size];
        for Piece { path, offset, span } in self.pieces(store, rows) {
            let read = File::open(&path).and_then(|file| file.read_exact_at(&mut bytes[span], offset as u64));
            read.map_err(|error| unreadable(&path, &error))?;
        }
        Ok(bytes)
    }

    /// The chunks so far, and their sizes.
    pub fn chunks(&self, store: &Path) -> impl Iterator<Item = (PathBuf, u64)> {
        self.pieces(store, 0..self.written).into_iter().map(|piece| (piece.path, self.chunk_bytes as u64))
    }

    /// Blanks what a later part of the run left in the last chunk.
    pub fn blank_the_rest(&self, store: &Path) -> Result<()> {
        let next = self.pieces(store, self.written..self.written + 1);
        let Some(Piece { path, offset, .. }) = next.first().filter(|piece| piece.offset > 0) else {
            return Ok(());
        };
        let file = File::options().write(true).open(path);
        file.and_then(|file| file.write_all_at(&vec![0; self.chunk_bytes - offset], *offset as u64))
            .map_err(|error| unwritable(path, &error))
    }
}
