//! How a saved state spells what serde cannot, for `#[serde(with = …)]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// As their bytes in base64, which is compact and keeps NaN.
pub mod numbers {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use consort_sdk::bytemuck::{Pod, cast_slice, try_pod_read_unaligned};

    use super::*;

    pub fn serialize<T: Pod, S: Serializer>(values: &[T], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(cast_slice::<T, u8>(values)))
    }

    pub fn deserialize<'a, T: Pod, D: Deserializer<'a>>(from: D) -> Result<Vec<T>, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?).map_err(Error::custom)?;
        bytes.chunks(size_of::<T>()).map(|one| try_pod_read_unaligned(one).map_err(Error::custom)).collect()
    }
}

pub mod unit {
    use consort_sdk::units::Unit;

    use super::*;

    pub fn serialize<S: Serializer>(unit: &Unit, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(unit)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Unit, D::Error> {
        Unit::parse(&String::deserialize(from)?).map_err(|error| Error::custom(error.message))
    }
}

pub mod element {
    use consort_sdk::ElementType;

    use super::*;

    pub fn serialize<S: Serializer>(element: &ElementType, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u32(*element as u32)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<ElementType, D::Error> {
        ElementType::from_code(u32::deserialize(from)?).ok_or_else(|| Error::custom("unknown element type"))
    }
}
