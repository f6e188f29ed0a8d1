//! The TIFF tags that GeoTIFF and GDAL add.

use std::io::{Cursor, Seek, Write};

use consort_geo::{GeoKey, GeoKeys};
use tiff::encoder::{DirectoryEncoder, TiffKind};
use tiff::tags::{Tag, Type, ValueBuffer};
use tiff::{TiffFormatError, TiffResult};

pub type Decoder<'a> = tiff::decoder::Decoder<Cursor<&'a [u8]>>;

pub const GDAL_METADATA: Tag = Tag::Unknown(42112);

pub struct Tags {
    pub pixel_scale: Vec<f64>,
    pub tiepoints: Vec<f64>,
    pub transformation: Vec<f64>,
    pub keys: GeoKeys,
    pub nodata: String,
    metadata: String,
}

impl Tags {
    pub fn read(decoder: &mut Decoder) -> TiffResult<Self> {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned();
        Ok(Self {
            pixel_scale: doubles(decoder, Tag::ModelPixelScaleTag)?,
            tiepoints: doubles(decoder, Tag::ModelTiepointTag)?,
            transformation: doubles(decoder, Tag::ModelTransformationTag)?,
            keys: read_keys(decoder)?,
            nodata: text(bytes(decoder, Tag::GdalNodata)?),
            metadata: text(bytes(decoder, GDAL_METADATA)?),
        })
    }

    /// The first band's `scale`, `offset` or `unittype`, from GDAL's list of `<Item>`s.
    pub fn band_item(&self, role: &str) -> Option<&str> {
        let role = format!("role=\"{role}\"");
        let mut items = self.metadata.split("<Item ").filter_map(|item| item.split_once('>'));
        let (_, rest) = items.find(|(tag, _)| tag.contains(&role) && tag.contains("sample=\"0\""))?;
        Some(rest.split_once('<')?.0.trim())
    }
}

/// GDAL's metadata for a band in this unit.
pub fn unit_item(unit: &str) -> String {
    format!(
        "<GDALMetadata><Item name=\"UNITTYPE\" sample=\"0\" role=\"unittype\">{unit}</Item></GDALMetadata>"
    )
}

fn doubles(decoder: &mut Decoder, tag: Tag) -> TiffResult<Vec<f64>> {
    match decoder.find_tag(tag)? {
        None => Ok(Vec::new()),
        Some(tiff::decoder::ifd::Value::Double(one)) => Ok(vec![one]),
        Some(many) => many.into_f64_vec(),
    }
}

/// Text as it lies: older programs do not write UTF-8.
fn bytes(decoder: &mut Decoder, tag: Tag) -> TiffResult<Vec<u8>> {
    let mut buffer = ValueBuffer::empty(Type::ASCII);
    decoder.image_ifd().find_tag_buf(tag, &mut buffer)?;
    Ok(buffer.as_bytes().into())
}

/// After a header, each key is its number, the tag that holds its value, a count and an offset.
fn read_keys(decoder: &mut Decoder) -> TiffResult<GeoKeys> {
    let directory: Vec<u16> = decoder.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag)?.unwrap_or_default();
    let (numbers, text) =
        (doubles(decoder, Tag::GeoDoubleParamsTag)?, bytes(decoder, Tag::GeoAsciiParamsTag)?);
    let mut keys = GeoKeys::default();
    for &[key, tag, count, offset] in directory.as_chunks().0.iter().skip(1).filter(|entry| entry[0] != 0) {
        let (start, end) = (usize::from(offset), usize::from(offset) + usize::from(count));
        let value = match Tag::from_u16_exhaustive(tag) {
            Tag::GeoDoubleParamsTag => numbers
                .get(start..end)
                .filter(|numbers| numbers.iter().all(|number| number.is_finite()))
                .map(|numbers| GeoKey::Numbers(numbers.into())),
            Tag::GeoAsciiParamsTag => {
                let text = String::from_utf8_lossy(text.get(start..end.min(text.len())).unwrap_or_default());
                let text = text.trim_end_matches('\0');
                Some(GeoKey::Text(text.strip_suffix('|').unwrap_or(text).into()))
            }
            Tag::GeoKeyDirectoryTag => directory.get(start).copied().map(GeoKey::Code),
            _ => (tag == 0).then_some(GeoKey::Code(offset)),
        };
        keys.0.insert(key, value.ok_or(TiffFormatError::InvalidTagValueType(Tag::GeoKeyDirectoryTag))?);
    }
    Ok(keys)
}

pub fn write_keys<W: Write + Seek, K: TiffKind>(
    tags: &mut DirectoryEncoder<W, K>,
    keys: &GeoKeys,
) -> TiffResult<()> {
    let (mut directory, mut numbers, mut text) =
        (vec![1, 1, 0, keys.0.len().try_into()?], Vec::new(), String::new());
    for (&key, value) in &keys.0 {
        let (tag, start, end) = match value {
            GeoKey::Code(code) => (0, usize::from(*code), usize::from(*code) + 1),
            GeoKey::Numbers(own) => {
                numbers.extend_from_slice(own);
                (Tag::GeoDoubleParamsTag.to_u16(), numbers.len() - own.len(), numbers.len())
            }
            GeoKey::Text(own) => {
                let start = text.len();
                text.extend(
                    own.chars().map(|c| if c.is_ascii() && c != '\0' { c } else { '?' }).chain(['|']),
                );
                (Tag::GeoAsciiParamsTag.to_u16(), start, text.len())
            }
        };
        directory.extend([key, tag, (end - start).try_into()?, start.try_into()?]);
    }
    tags.write_tag(Tag::GeoKeyDirectoryTag, &directory[..])?;
    if !numbers.is_empty() {
        tags.write_tag(Tag::GeoDoubleParamsTag, &numbers[..])?;
    }
    if text.is_empty() { Ok(()) } else { tags.write_tag(Tag::GeoAsciiParamsTag, &text[..]) }
}
