//! Checks and packs a kernel's arguments. [`Arguments`] compares each [`Value`] with the [`Slot`]
//! that describes its parameter, and stores the value at the parameter's size. A number is converted if
//! the parameter's type is declared.

use super::{
    numbers,
    signature::Type,
    slot::{NumberKind, Slot},
};
use crate::{driver::Parameters, tables::kernel_types::Dtype};

/// The one type of number that may hold an array's address, as `CUdeviceptr` does.
const ADDRESS: Dtype = Dtype { code: Dtype::UINT, bits: 64 };

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Integer(i128),
    Float(f64),
    /// A device address, or null.
    Address(u64),
    /// An array's address, and the type of its elements if that is known.
    Array(u64, Option<Dtype>),
    /// Bytes to pass unchanged: a number of a fixed size or, if the kind is `None`, a structure.
    Exact(&'a [u8], Option<NumberKind>),
}

/// The arguments of one launch, added one at a time.
pub struct Arguments<'a> {
    /// The kernel's parameters, or `None` if the image's parameter table cannot be read.
    slots: Option<&'a [Slot]>,
    pub(super) values: Parameters,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(slots: Option<&'a [Slot]>) -> Self {
        Self { slots, values: Parameters::default() }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.slots.is_none_or(|slots| slots.len() == self.values.count())
    }

    /// Adds the next argument, or says why it does not fit its parameter.
    pub fn push(&mut self, value: Value) -> Result<(), String> {
        let slot = match (self.slots, value) {
            (Some(slots), _) => *slots.get(self.values.count()).ok_or("it is one too many")?,
            (None, Value::Address(_) | Value::Array(..)) => Slot::POINTER,
            (None, Value::Exact(bytes, _)) => {
                self.values.push_bytes(bytes);
                return Ok(());
            }
            (None, _) => return Err("its size is not known here; pass a numpy scalar".into()),
        };
        let word = match (slot.declared, value) {
            (Type::Number(wanted), Value::Integer(number)) => {
                numbers::from_integer(number, wanted)?
            }
            (Type::Number(wanted), Value::Float(number)) => numbers::from_float(number, wanted)?,
            (Type::Number(wanted), Value::Address(_) | Value::Array(..)) if wanted != ADDRESS => {
                return Err(format!("the parameter is {wanted}, not a pointer"));
            }
            (Type::Pointer(Some(wanted)), Value::Array(_, Some(given)))
                if !numbers::may_point_to(given, wanted) =>
            {
                return Err(format!("it holds {given}, and the parameter points to {wanted}"));
            }
            _ => return self.push_by_size(value, slot),
        };
        self.values.push_word(word);
        Ok(())
    }

    /// True if the next parameter is declared as another type of number than `given`.
    pub fn must_convert(&self, given: Dtype) -> bool {
        let next = self.slots.and_then(|slots| slots.get(self.values.count()));
        matches!(next, Some(&Slot { declared: Type::Number(wanted), .. })
            if !numbers::has_same_bits(given, wanted))
    }

    fn push_by_size(&mut self, value: Value, slot: Slot) -> Result<(), String> {
        let size = slot.size;
        match value {
            Value::Integer(number) => {
                slot.expect(NumberKind::Integer)?;
                self.push_integer(number, slot)?;
            }
            Value::Float(number) => {
                slot.expect(NumberKind::Float)?;
                self.values.push_word(float_bits(number, size)?);
            }
            Value::Address(address) | Value::Array(address, _) if size == Slot::POINTER.size => {
                slot.expect(NumberKind::Integer)?;
                self.values.push_word(address);
            }
            Value::Address(_) | Value::Array(..) => {
                return Err(format!("the parameter has {size} bytes, so is no pointer"));
            }
            Value::Exact(bytes, kind) if bytes.len() == size as usize => {
                // Skip the check for small values: PTX may declare a half-precision float as a
                // 16-bit integer.
                if size > 2
                    && let Some(kind) = kind
                {
                    slot.expect(kind)?;
                }
                self.values.push_bytes(bytes);
            }
            Value::Exact(bytes, _) => {
                return Err(format!("it has {} bytes, and the parameter has {size}", bytes.len()));
            }
        }
        Ok(())
    }

    /// Adds an integer that fits the parameter as either signed or unsigned, since parameter tables
    /// do not reliably say which it is.
    #[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "range checked")]
    fn push_integer(&mut self, number: i128, slot: Slot) -> Result<(), String> {
        let bits = match slot.size {
            size @ (1 | 2 | 4 | 8) => size * 8,
            16 => {
                self.values.push_bytes(&number.to_le_bytes());
                return Ok(());
            }
            size => return Err(format!("the parameter is a structure of {size} bytes")),
        };
        let least = if slot.is_pointer { 0 } else { -(1 << (bits - 1)) };
        if !(least..1 << bits).contains(&number) {
            let what = if slot.is_pointer { "address" } else { "integer" };
            return Err(format!("{number} does not fit a {bits}-bit {what}"));
        }
        self.values.push_word(number as u64);
        Ok(())
    }
}

/// Converts a float for a parameter of which only the size is known.
fn float_bits(number: f64, size: u32) -> Result<u64, String> {
    match size {
        8 => numbers::from_float(number, Dtype { code: Dtype::FLOAT, bits: 64 }),
        4 => numbers::from_float(number, Dtype { code: Dtype::FLOAT, bits: 32 }),
        2 => Err("two bytes may be float16 or bfloat16; state the kernel's signature".into()),
        _ => Err(format!("the parameter has {size} bytes, so is no float")),
    }
}

#[cfg(test)]
mod tests {
    use super::{NumberKind::*, *};
    use crate::binary::Parameter;

    fn packed(size: u32, ptx_type: Option<&str>, value: Value) -> Result<Vec<u8>, String> {
        let (is_pointer, ptx_type) = (ptx_type == Some("ptr"), ptx_type.map(str::to_owned));
        let slots = [Slot::of(&Parameter { size, ptx_type, is_pointer, ..Parameter::default() })];
        let mut arguments = Arguments::new(Some(&slots));
        arguments.push(value).map(|()| arguments.values.bytes(0, size as usize))
    }

    #[test]
    fn integers_may_be_signed_or_unsigned_but_must_fit() {
        for size in [1, 2, 4, 8] {
            let end = 1i128 << (size * 8);
            let pack = |number| packed(size, None, Value::Integer(number));
            assert_eq!(pack(-1), Ok(vec![0xff; size as usize]));
            assert_eq!(pack(end - 1), pack(-1));
            assert_eq!(pack(-end / 2).unwrap().last(), Some(&0x80));
            assert!(pack(end).is_err() && pack(-end / 2 - 1).is_err());
        }
        assert_eq!(packed(16, None, Value::Integer(-1)), Ok(vec![0xff; 16]));
        assert!(packed(40, None, Value::Integer(0)).is_err());
        assert!(packed(8, Some("ptr"), Value::Integer(-1)).is_err());
    }

    #[test]
    fn floats_take_the_parameters_size() {
        assert_eq!(packed(4, None, Value::Float(0.1)).unwrap(), 0.1f32.to_le_bytes());
        assert_eq!(packed(8, Some("b64"), Value::Float(0.1)).unwrap(), 0.1f64.to_le_bytes());
        assert!(packed(4, None, Value::Float(f64::INFINITY)).is_ok());
        assert!(packed(4, None, Value::Float(1e39)).is_err());
        assert!(packed(2, None, Value::Float(1.0)).is_err());
    }

    #[test]
    fn a_known_type_refuses_the_other_kind() {
        for (size, name, value) in [
            (4, "f32", Value::Integer(2)),
            (4, "u32", Value::Float(2.0)),
            (8, "ptr", Value::Float(2.0)),
            (8, "f64", Value::Address(0)),
            (4, "u32", Value::Address(0)),
            (4, "f32", Value::Exact(&[0; 4], Some(Integer))),
            (4, "f32", Value::Exact(&[0; 8], Some(Float))),
        ] {
            assert!(packed(size, Some(name), value).is_err(), "{value:?} as {name}");
        }
        assert!(packed(8, Some("u32[2]"), Value::Float(2.0)).is_ok());
        assert!(packed(2, Some("u16"), Value::Exact(&[0; 2], Some(Float))).is_ok());
    }

    #[test]
    fn with_no_table_only_sized_values_pass() {
        let mut arguments = Arguments::new(None);
        assert!(arguments.push(Value::Integer(1)).is_err());
        assert_eq!(arguments.push(Value::Exact(&[7, 0], Some(Integer))), Ok(()));
        assert_eq!(arguments.push(Value::Address(9)), Ok(()));
        assert_eq!(arguments.values.bytes(1, 8), 9u64.to_le_bytes());
    }
}
