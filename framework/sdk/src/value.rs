//! The owned form of the value tree.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Element, ElementType, Error, Param, Result};

/// Parameters, arguments, results and saved state. Numbers are in the units that the manifest declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Json", into = "Json")]
pub enum Value {
    /// Nothing, or something left out.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// A real number.
    Float(f64),
    /// A string.
    Text(String),
    /// Values of any kinds.
    List(Vec<Value>),
    /// Values by name, in order.
    Map(Vec<(String, Value)>),
    /// Numbers of one type.
    Array(Array),
}

/// Numbers of one type, with the last axis fastest.
#[derive(Clone)]
pub struct Array {
    element: ElementType,
    shape: Vec<usize>,
    /// Words, so that every element type is aligned.
    words: Vec<u64>,
    /// In their place, bytes that something else keeps, and where among those it starts.
    lent: Option<(Lender, usize)>,
}

type Lender = std::sync::Arc<dyn AsRef<[u8]> + Send + Sync>;

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        (self.element, &self.shape, self.bytes()) == (other.element, &other.shape, other.bytes())
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:?} of {:?}: {:?}", self.shape, self.element, self.to_vec::<f64>())
    }
}

impl Array {
    /// # Panics
    /// If `shape` does not hold exactly the values.
    pub fn new<T: Element>(values: &[T], shape: &[usize]) -> Self {
        Self::from_bytes(T::TYPE, shape, bytemuck::cast_slice(values)).expect("the shape must fit the values")
    }

    /// None if `shape` does not hold exactly the bytes.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        let size = shape.iter().try_fold(element.bytes(), |size, &count| size.checked_mul(count))?;
        (size == bytes.len()).then(|| {
            let mut own = Self::zeros(element, shape);
            own.bytes_mut().copy_from_slice(bytes);
            own
        })
    }

    /// Zeros of any type and shape.
    pub fn zeros(element: ElementType, shape: &[usize]) -> Self {
        let words = vec![0; (shape.iter().product::<usize>() * element.bytes()).div_ceil(8)];
        Self { element, shape: shape.to_vec(), words, lent: None }
    }

    /// A view of some bytes, such as a mapped file's, from `start` on. None if they are too few, or not aligned.
    pub fn lent_by(lender: Lender, start: usize, element: ElementType, shape: &[usize]) -> Option<Self> {
        let size = shape.iter().try_fold(element.bytes(), |size, &count| size.checked_mul(count))?;
        (*lender).as_ref().get(start..)?.get(..size).filter(|own| own.as_ptr().addr().is_multiple_of(8))?;
        Some(Self { element, shape: shape.to_vec(), words: Vec::new(), lent: Some((lender, start)) })
    }

    /// Its values' type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its values as they lie in memory.
    pub fn bytes(&self) -> &[u8] {
        let all = match &self.lent {
            Some((lender, start)) => &(**lender).as_ref()[*start..],
            None => bytemuck::cast_slice(&self.words),
        };
        &all[..self.shape.iter().product::<usize>() * self.element.bytes()]
    }

    /// The same, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.lent.is_some() {
            *self = Self::from_bytes(self.element, &self.shape, self.bytes()).expect("they fill its shape");
        }
        let size = self.bytes().len();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    /// The values, converted if they are of another type.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        if self.element == T::TYPE {
            return bytemuck::cast_slice(self.bytes()).to_vec();
        }
        crate::with_element!(self.element, Own => {
            bytemuck::cast_slice::<u8, Own>(self.bytes()).iter().map(|value| T::from_f64(value.to_f64())).collect()
        })
    }
}

impl Value {
    /// A map from its entries.
    pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// An array with one axis.
    pub fn vector<T: Element>(values: &[T]) -> Self {
        Self::Array(Array::new(values, &[values.len()]))
    }

    /// A map's entry.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Moves an entry out of a map. A missing entry, or no map, gives null.
    pub fn take(&mut self, key: &str) -> Value {
        let Self::Map(entries) = self else { return Self::Null };
        entries
            .iter_mut()
            .find(|(name, _)| name == key)
            .map(|(_, value)| std::mem::take(value))
            .unwrap_or_default()
    }

    /// Moves an entry out of a map as a `T`. A missing entry counts as null.
    pub fn extract<T: Param>(&mut self, key: &str) -> Result<T> {
        if !matches!(self, Self::Map(_)) {
            return Err(self.mismatch("a map"));
        }
        T::from_value(self.take(key)).map_err(|error| error.within(format!("`{key}`")).parameter(key))
    }

    /// The error for a value that is not the `expected` thing.
    pub fn mismatch(&self, expected: &str) -> Error {
        let found = match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a bool",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Array(_) => "an array",
        };
        Error::input(format!("expected {expected}, found {found}"))
    }

    /// Any type that serde can write, as a tree. Use [`Array`] for bulk data.
    pub fn encode(value: &impl Serialize) -> Result<Self> {
        serde_json::to_value(value).map(Self::from).map_err(|error| Error::failed(error.to_string()))
    }

    /// The reverse of [`Value::encode`].
    pub fn decode<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_value(self.into()).map_err(|error| Error::input(error.to_string()))
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(n) => {
                n.as_i64().map(Self::Integer).or(n.as_f64().map(Self::Float)).unwrap_or_default()
            }
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => {
                Self::Map(entries.into_iter().map(|(key, item)| (key, item.into())).collect())
            }
        }
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => flag.into(),
            Value::Integer(number) => number.into(),
            Value::Float(number) => number.into(),
            Value::Text(text) => text.into(),
            Value::List(items) => items.into_iter().map(Self::from).collect(),
            Value::Map(entries) => entries.into_iter().map(|(key, item)| (key, Self::from(item))).collect(),
            Value::Array(array) => array.to_vec::<f64>().into(),
        }
    }
}
