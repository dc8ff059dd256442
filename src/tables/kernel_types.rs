//! The types of number that kernels take. A [`Dtype`] is one of them, and [`find`] knows its
//! spellings in C, numpy and Triton.

use std::{fmt, sync::LazyLock};

use serde::Deserialize;

/// The type of a number or of an array's elements, in DLPack's codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub struct Dtype {
    pub code: u8,
    pub bits: u8,
}

impl Dtype {
    pub const INT: u8 = 0;
    pub const UINT: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BFLOAT: u8 = 4;
    pub const COMPLEX: u8 = 5;
    pub const BOOL: u8 = 6;

    /// Converts numpy's kind and item size. Structures, dates and the like have no `Dtype`.
    pub fn of_numpy(kind: u8, bytes: usize) -> Option<Self> {
        let code = match (kind, bytes) {
            (b'b', 1) => Self::BOOL,
            (b'i', _) => Self::INT,
            (b'u', _) => Self::UINT,
            (b'f', 2 | 4 | 8) => Self::FLOAT,
            (b'c', 8 | 16) => Self::COMPLEX,
            _ => return None,
        };
        Some(Self { code, bits: bytes.checked_mul(8)?.try_into().ok()? })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.code, Self::INT | Self::UINT | Self::BOOL)
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match TABLE.types.iter().find(|row| row.dtype == *self) {
            Some(row) => f.write_str(&row.name),
            None => write!(f, "DLPack's type {} of {} bits", self.code, self.bits),
        }
    }
}

#[derive(Deserialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    dtype: Dtype,
    also: Vec<String>,
}

#[derive(Deserialize)]
struct Structures {
    #[serde(default)]
    names: Vec<String>,
    /// With a digit from 1 to 4 after it, each names a vector, such as `float4`.
    #[serde(default)]
    vectors_of: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    types: Vec<Row>,
    structures: Vec<Structures>,
}

static TABLE: LazyLock<Table> = super::table!("kernel_types");

pub fn find(spelling: &str) -> Option<Dtype> {
    let spelling = match spelling {
        "long" | "long int" if cfg!(windows) => "int32",
        "unsigned long" | "unsigned long int" if cfg!(windows) => "uint32",
        other => other,
    };
    let is_named = |row: &&Row| row.name == spelling || row.also.iter().any(|it| it == spelling);
    TABLE.types.iter().find(is_named).map(|row| row.dtype)
}

/// True for a well-known type that is no plain number.
pub fn is_structure(spelling: &str) -> bool {
    let element = spelling.strip_suffix(['1', '2', '3', '4']);
    TABLE.structures.iter().any(|row| {
        row.names.iter().any(|it| it == spelling)
            || row.vectors_of.iter().any(|it| Some(it.as_str()) == element)
    })
}
