//! Converts a number to the bits of a [`Dtype`], and says which other dtypes may stand for one.

use crate::tables::kernel_types::Dtype;

#[allow(clippy::cast_precision_loss, reason = "rounding is wanted")]
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "range checked")]
pub fn from_integer(number: i128, wanted: Dtype) -> Result<u64, String> {
    let range = match wanted.code {
        Dtype::BOOL => 0..2,
        Dtype::UINT => 0..1 << wanted.bits,
        Dtype::INT => -(1 << (wanted.bits - 1))..1 << (wanted.bits - 1),
        _ => return from_float(number as f64, wanted),
    };
    if range.contains(&number) {
        Ok(number as u64)
    } else {
        Err(format!("{number} does not fit {wanted}"))
    }
}

#[allow(clippy::cast_possible_truncation, reason = "rounding is wanted, and overflow is checked")]
pub fn from_float(number: f64, wanted: Dtype) -> Result<u64, String> {
    let single = number as f32;
    let bits = match (wanted.code, wanted.bits) {
        (Dtype::FLOAT, 64) => Some(number.to_bits()),
        (Dtype::FLOAT, 32) => {
            (single.is_finite() || !number.is_finite()).then(|| single.to_bits().into())
        }
        (Dtype::FLOAT, 16) => to_16_bits(number, 10),
        (Dtype::BFLOAT, 16) => to_16_bits(number, 7),
        _ if wanted.is_integer() && number.fract() == 0.0 => {
            from_integer(number as i128, wanted).ok()
        }
        _ if wanted.is_integer() => None,
        _ => return Err(format!("the parameter is {wanted}; pass a numpy scalar or bytes")),
    };
    bits.ok_or_else(|| format!("{number:?} does not fit {wanted}"))
}

/// Rounds to the nearest 16-bit float with that many bits of fraction. Overflow gives `None`.
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "all are below 2^21")]
fn to_16_bits(number: f64, fraction_bits: i32) -> Option<u64> {
    let infinity = 0x8000 - (1 << fraction_bits);
    let magnitude = if number.is_finite() {
        let least_exponent = 2 - (1 << (14 - fraction_bits));
        let exponent = ((number.abs().to_bits() >> 52) as i32 - 1023).max(least_exponent);
        // This includes the leading 1, which carries into the exponent's field.
        let significand = (number.abs() * 2_f64.powi(fraction_bits - exponent)).round_ties_even();
        let bits = ((exponent - least_exponent) << fraction_bits) + significand as i32;
        (bits < infinity).then_some(bits)?
    } else {
        infinity | i32::from(number.is_nan()) << (fraction_bits - 1)
    };
    Some(u64::from(number.is_sign_negative()) << 15 | magnitude as u64)
}

/// True if the bytes of `given` may be passed unchanged where `wanted` is declared. Integers may
/// differ in sign. They may also hold the bits of a small float, since numpy lacks most of those.
pub fn has_same_bits(given: Dtype, wanted: Dtype) -> bool {
    let takes_integers = wanted.is_integer() || wanted.bits <= 16;
    given == wanted || (given.bits == wanted.bits && given.is_integer() && takes_integers)
}

/// True if a pointer to `wanted` may point to an array of `given`. A complex number is two floats.
pub fn may_point_to(given: Dtype, wanted: Dtype) -> bool {
    let part = |dtype: Dtype| match dtype.code {
        Dtype::COMPLEX => Dtype { code: Dtype::FLOAT, bits: dtype.bits / 2 },
        _ => dtype,
    };
    has_same_bits(part(given), part(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::kernel_types::find;

    fn dtype(name: &str) -> Dtype {
        find(name).unwrap()
    }

    #[test]
    fn a_number_must_keep_its_value() {
        assert_eq!(from_integer(2, dtype("float")), Ok(0x4000_0000));
        assert_eq!(from_float(-2.0, dtype("int64")), Ok(u64::MAX - 1));
        assert_eq!(from_integer(u64::MAX.into(), dtype("uint64")), Ok(u64::MAX));
        for (number, name) in [(128, "int8"), (-1, "uint32"), (2, "bool"), (65520, "half")] {
            assert!(from_integer(number, dtype(name)).is_err(), "{number} as {name}");
        }
        for number in [2.5, f64::NAN, f64::INFINITY, 1e300] {
            assert!(from_float(number, dtype("int64")).is_err(), "{number}");
        }
    }

    #[test]
    fn every_bfloat16_converts_back_and_ties_go_to_even() {
        let convert = |bits: u32| from_float(f32::from_bits(bits).into(), dtype("bf16")).ok();
        for bits in (0..0x7f7f).chain(0x8000..0xff7f) {
            assert_eq!(convert(bits << 16), Some(bits.into()));
            assert_eq!(convert(bits << 16 | 0x8000), Some((bits + bits % 2).into()));
        }
        assert_eq!([0x7f7f_8000, 0x7f80_0000].map(convert), [None, Some(0x7f80)]);
        assert_eq!(convert(0x7fc0_0000), Some(0x7fc0));
    }

    #[test]
    fn an_array_may_differ_only_in_ways_that_keep_its_meaning() {
        for (given, wanted, expected) in [
            ("uint32", "int32", true),
            ("uint16", "bf16", true),
            ("complex64", "float", true),
            ("int64", "int32", false),
            ("int32", "float", false),
            ("half", "bf16", false),
            ("complex64", "double", false),
        ] {
            assert_eq!(may_point_to(dtype(given), dtype(wanted)), expected, "{given} {wanted}");
        }
    }
}
