//! Rust types as parameters, arguments and results.

use crate::manifest::{Kind, Parameter};
use crate::{Array, Error, Result, Value};

/// A type that can be declared in a manifest and cross the boundary.
pub trait Param: Sized {
    /// Whether it may be left out.
    const OPTIONAL: bool = false;
    /// Its shape in the manifest.
    fn kind() -> Kind;
    /// From what the host has checked, or from a saved state.
    fn from_value(value: Value) -> Result<Self>;
    /// As a result, a default or part of a state.
    fn into_value(self) -> Value;

    #[doc(hidden)]
    fn from_array(array: &Array) -> Result<Vec<Self>> {
        array.to_vec::<i64>().into_iter().map(|number| Self::from_value(Value::Integer(number))).collect()
    }
    #[doc(hidden)]
    fn into_list(items: Vec<Self>) -> Value {
        Value::List(items.into_iter().map(Self::into_value).collect())
    }
}

/// A struct of named parameters. Derive it.
pub trait Params: Param {
    /// A declaration for each member.
    fn parameters() -> Vec<Parameter>;
}

impl Param for f64 {
    fn kind() -> Kind {
        Kind::Number
    }
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Float(number) => Ok(number),
            Value::Integer(number) => Ok(number as f64),
            other => Err(other.mismatch("a number")),
        }
    }
    fn into_value(self) -> Value {
        Value::Float(self)
    }
    fn from_array(array: &Array) -> Result<Vec<Self>> {
        Ok(array.to_vec())
    }
    fn into_list(items: Vec<Self>) -> Value {
        Value::Array(Array::new(&items, &[items.len()]))
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Param for $integer {
            fn kind() -> Kind {
                Kind::Integer
            }
            fn from_value(value: Value) -> Result<Self> {
                let Value::Integer(number) = value else { return Err(value.mismatch("an integer")) };
                Self::try_from(number).map_err(|_| Error::input(format!("{number} is out of range")))
            }
            fn into_value(self) -> Value {
                Value::Integer(i64::try_from(self).unwrap_or(i64::MAX))
            }
        }
    )*};
}
integers!(i32, i64, u32, u64, usize);

macro_rules! plain {
    ($($rust:ty => $variant:ident $name:literal),*) => {$(
        impl Param for $rust {
            fn kind() -> Kind {
                Kind::$variant
            }
            fn from_value(value: Value) -> Result<Self> {
                if let Value::$variant(inner) = value { Ok(inner) } else { Err(value.mismatch($name)) }
            }
            fn into_value(self) -> Value {
                Value::$variant(self)
            }
        }
    )*};
}
plain!(bool => Bool "a bool", String => Text "text", Array => Array "an array");

impl<T: Param> Param for Option<T> {
    const OPTIONAL: bool = true;
    fn kind() -> Kind {
        T::kind()
    }
    fn from_value(value: Value) -> Result<Self> {
        if value == Value::Null { Ok(None) } else { T::from_value(value).map(Some) }
    }
    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }
}

impl<T: Param> Param for Vec<T> {
    fn kind() -> Kind {
        Kind::List { item: Box::new(T::kind()), length: None }
    }
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            Value::Array(array) => T::from_array(&array),
            other => Err(other.mismatch("a list")),
        }
    }
    fn into_value(self) -> Value {
        T::into_list(self)
    }
}

impl<T: Param, const N: usize> Param for [T; N] {
    fn kind() -> Kind {
        Kind::List { item: Box::new(T::kind()), length: Some(N) }
    }
    fn from_value(value: Value) -> Result<Self> {
        let items = Vec::from_value(value)?;
        items
            .try_into()
            .map_err(|items: Vec<T>| Error::input(format!("expected {N} values, found {}", items.len())))
    }
    fn into_value(self) -> Value {
        T::into_list(self.into())
    }
}

/// A value for each of x, y and z. A script may give one for all three.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PerAxis<T>(pub [T; 3]);

impl<T: Param> Param for PerAxis<T> {
    fn kind() -> Kind {
        Kind::PerAxis { item: Box::new(T::kind()) }
    }
    fn from_value(value: Value) -> Result<Self> {
        Param::from_value(value).map(Self)
    }
    fn into_value(self) -> Value {
        self.0.into_value()
    }
}

/// A table, whose columns are the members of `T`: each a `Vec`, all equally long.
#[derive(Clone, Debug)]
pub struct Columns<T>(pub T);

impl<T: Params> Param for Columns<T> {
    fn kind() -> Kind {
        Kind::Table { columns: T::parameters() }
    }
    fn from_value(value: Value) -> Result<Self> {
        T::from_value(value).map(Self)
    }
    fn into_value(self) -> Value {
        self.0.into_value()
    }
}

/// A file that a script named. Read it with [`Host::read_text`](crate::Host::read_text).
#[derive(Clone, Debug)]
pub struct Path(pub String);

impl Param for Path {
    fn kind() -> Kind {
        Kind::Path
    }
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(Self)
    }
    fn into_value(self) -> Value {
        Value::Text(self.0)
    }
}

/// Any tree, as part of a saved state. It cannot be a parameter.
impl Param for Value {
    fn kind() -> Kind {
        Kind::Record { members: Vec::new() }
    }

    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }

    fn into_value(self) -> Value {
        self
    }
}
