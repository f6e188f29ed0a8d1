//! The checkpoint file: a value tree behind a version, a length and a checksum.
//!
//! The header is the magic bytes, the format (u32), the body's CRC-32 (u32) and its length (u64). In the
//! body each value is its kind, as in the plugin boundary, and then its contents. An array's values start
//! at a multiple of 8 bytes, so that they can be used where they lie. All is little-endian.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use consort_abi::kind;
use consort_formats::file::{folder_of, unreadable, unwritable};
use consort_sdk::{Array, ElementType, Error, Result, Value};
use memmap2::Mmap;

const MAGIC: &[u8; 8] = b"CONSORTC";
const FORMAT: u32 = 1;
const HEADER_BYTES: usize = 24;
const DEEPEST: usize = 256;

struct Body<W> {
    file: W,
    checksum: crc32fast::Hasher,
    bytes: u64,
}

/// Replaces the file only once the new one is on the disk.
pub fn write(path: &Path, tree: &Value) -> Result<()> {
    // One name, so that what a killed run left is replaced and does not pile up.
    let beside = path.with_extension("partial");
    let attempt = || -> io::Result<()> {
        std::fs::create_dir_all(folder_of(path))?;
        let file = File::create(&beside)?;
        let mut body = Body { file: BufWriter::new(&file), checksum: crc32fast::Hasher::new(), bytes: 0 };
        body.file.write_all(&[0; HEADER_BYTES])?;
        body.value(tree)?;
        body.file.flush()?;
        let (checksum, bytes) = (body.checksum.finalize().to_le_bytes(), body.bytes.to_le_bytes());
        file.write_all_at(&[&MAGIC[..], &FORMAT.to_le_bytes(), &checksum, &bytes].concat(), 0)?;
        file.sync_all()?;
        std::fs::rename(&beside, path)?;
        // Not every file system can sync a folder.
        let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
        Ok(())
    };
    attempt().map_err(|error| {
        let _ = std::fs::remove_file(&beside);
        unwritable(path, &error)
    })
}

/// A tree as a checkpoint's body would have it.
pub fn encode(tree: &Value) -> Vec<u8> {
    let mut body = Body { file: Vec::new(), checksum: crc32fast::Hasher::new(), bytes: 0 };
    body.value(tree).expect("a vector takes any bytes");
    body.file
}

pub fn decode(bytes: &[u8]) -> Result<Value> {
    Reader { rest: bytes, size: bytes.len(), file: None }
        .value(0)
        .ok_or_else(|| Error::failed("a rank's message is damaged"))
}

impl<W: Write> Body<W> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.bytes += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn count(&mut self, count: usize) -> io::Result<()> {
        self.put(&(count as u64).to_le_bytes())
    }

    fn text(&mut self, text: &str) -> io::Result<()> {
        self.count(text.len()).and_then(|()| self.put(text.as_bytes()))
    }

    fn value(&mut self, value: &Value) -> io::Result<()> {
        let kind = match value {
            Value::Null => kind::NULL,
            Value::Bool(_) => kind::BOOL,
            Value::Integer(_) => kind::INTEGER,
            Value::Float(_) => kind::FLOAT,
            Value::Text(_) => kind::TEXT,
            Value::List(_) => kind::LIST,
            Value::Map(_) => kind::MAP,
            Value::Array(_) => kind::ARRAY,
        };
        self.put(&[kind as u8])?;
        match value {
            Value::Null => Ok(()),
            Value::Bool(flag) => self.put(&[u8::from(*flag)]),
            Value::Integer(number) => self.put(&number.to_le_bytes()),
            Value::Float(number) => self.put(&number.to_le_bytes()),
            Value::Text(text) => self.text(text),
            Value::List(items) => {
                self.count(items.len())?;
                items.iter().try_for_each(|item| self.value(item))
            }
            Value::Map(entries) => {
                self.count(entries.len())?;
                entries.iter().try_for_each(|(key, item)| self.text(key).and_then(|()| self.value(item)))
            }
            Value::Array(array) => {
                self.put(&[array.element() as u8, array.shape().len() as u8])?;
                array.shape().iter().try_for_each(|&count| self.count(count))?;
                self.put(&[0; 8][..self.bytes.wrapping_neg() as usize % 8])?;
                self.put(array.bytes())
            }
        }
    }
}

pub fn read(path: &Path) -> Result<Value> {
    let refuse = |cause: String| Error::input(format!("{}: {cause}", path.display()));
    let damaged = |cause: String| {
        refuse(format!("the checkpoint is damaged: {cause}"))
            .help("put back a copy of it, or start again with --force")
    };
    let failed = |error| unreadable(path, &error);
    let (mut file, mut header) = (File::open(path).map_err(failed)?, Vec::new());
    let size = file.metadata().map_err(failed)?.len();
    (&mut file).take(HEADER_BYTES as u64).read_to_end(&mut header).map_err(failed)?;
    if !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) {
        return Err(refuse("this is not a Consort checkpoint, or its start is damaged".into()));
    }
    let mut words = Reader { rest: header.get(MAGIC.len()..).unwrap_or_default(), size: 0, file: None };
    let (Some(format), Some(checksum), Some(bytes)) =
        (words.word().map(u32::from_le_bytes), words.word().map(u32::from_le_bytes), words.count())
    else {
        return Err(damaged(format!("it has only {size} bytes")));
    };
    if format != FORMAT {
        return Err(
            refuse(format!("it has format {format}, and this Consort reads {FORMAT}")).help("update Consort")
        );
    } else if size.checked_sub(HEADER_BYTES as u64) != Some(bytes as u64) {
        return Err(damaged(format!(
            "it has {size} bytes, and should have {}",
            bytes.saturating_add(HEADER_BYTES)
        )));
    }
    // SAFETY: a checkpoint is only ever replaced, and never changed in place.
    let map = Arc::new(unsafe { Mmap::map(&file) }.map_err(failed)?);
    let mut sum = crc32fast::Hasher::new();
    let mut piece = vec![0; 1 << 20];
    while let count @ 1.. = file.read(&mut piece).map_err(failed)? {
        sum.update(&piece[..count]);
    }
    if sum.finalize() != checksum {
        return Err(damaged("its checksum is wrong".into()));
    }
    let mut reader =
        Reader { rest: map.get(HEADER_BYTES..).unwrap_or_default(), size: map.len(), file: Some(&map) };
    reader.value(0).ok_or_else(|| damaged("its contents cannot be read".into()))
}

struct Reader<'a> {
    rest: &'a [u8],
    /// Of all that it is the end of.
    size: usize,
    /// Arrays stay in it, so that a rank reads only its own rows.
    file: Option<&'a Arc<Mmap>>,
}

impl Reader<'_> {
    fn word<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn count(&mut self) -> Option<usize> {
        u64::from_le_bytes(self.word()?).try_into().ok()
    }

    fn text(&mut self) -> Option<String> {
        let len = self.count()?;
        String::from_utf8(self.rest.split_off(..len)?.to_vec()).ok()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let [kind] = self.word().filter(|_| depth < DEEPEST)?;
        Some(match u32::from(kind) {
            kind::NULL => Value::Null,
            kind::BOOL => Value::Bool(self.word()? != [0]),
            kind::INTEGER => Value::Integer(i64::from_le_bytes(self.word()?)),
            kind::FLOAT => Value::Float(f64::from_le_bytes(self.word()?)),
            kind::TEXT => Value::Text(self.text()?),
            kind::LIST => {
                Value::List((0..self.count()?).map(|_| self.value(depth + 1)).collect::<Option<_>>()?)
            }
            kind::MAP => Value::Map(
                (0..self.count()?)
                    .map(|_| Some((self.text()?, self.value(depth + 1)?)))
                    .collect::<Option<_>>()?,
            ),
            kind::ARRAY => {
                let [code, rank] = self.word()?;
                let (element, shape) = (
                    ElementType::from_code(code.into())?,
                    (0..rank).map(|_| self.count()).collect::<Option<Vec<_>>>()?,
                );
                let bytes =
                    shape.iter().try_fold(element.bytes(), |bytes, &count| bytes.checked_mul(count))?;
                self.rest.split_off(..(self.size - self.rest.len()).wrapping_neg() % 8)?;
                let (start, values) = (self.size - self.rest.len(), self.rest.split_off(..bytes)?);
                Value::Array(match self.file {
                    Some(file) => Array::lent_by(file.clone(), start, element, &shape)?,
                    None => Array::from_bytes(element, &shape, values)?,
                })
            }
            _ => return None,
        })
    }
}
