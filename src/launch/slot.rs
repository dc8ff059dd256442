//! [`Slot`] is what is known of one parameter. [`slots`] joins the image's table of parameters with
//! the types that the caller or the kernel's symbol gives.

use super::signature::{self, Type};
use crate::binary::{self, Parameter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NumberKind {
    Integer,
    Float,
}

#[derive(Debug, Clone, Copy)]
pub struct Slot {
    pub size: u32,
    /// What the image declares. Machine code gives little more than the size.
    kind: Option<NumberKind>,
    pub is_pointer: bool,
    pub declared: Type,
}

impl Slot {
    pub const POINTER: Self = Self {
        size: 8,
        kind: Some(NumberKind::Integer),
        is_pointer: true,
        declared: Type::Pointer(None),
    };

    pub fn of(parameter: &Parameter) -> Self {
        let scalar = parameter.ptx_type.as_deref().filter(|name| !name.contains('['));
        let kind = match scalar.and_then(|name| name.chars().next()) {
            _ if parameter.is_pointer => Some(NumberKind::Integer),
            Some('u' | 's') => Some(NumberKind::Integer),
            Some('f') => Some(NumberKind::Float),
            _ => None,
        };
        Self { size: parameter.size, kind, is_pointer: parameter.is_pointer, declared: Type::Other }
    }

    /// Fails if the image declares the other kind. The value is not converted, because only some
    /// images declare kinds, so the same call would work on only some GPUs.
    pub fn expect(self, given: NumberKind) -> Result<(), String> {
        Err(match self.kind {
            Some(kind) if kind == given => return Ok(()),
            None => return Ok(()),
            Some(NumberKind::Float) => "the parameter is a float",
            Some(NumberKind::Integer) if self.is_pointer => "the parameter is a pointer",
            Some(NumberKind::Integer) => "the parameter is an integer",
        }
        .to_owned())
    }

    /// Adds a type, unless the image contradicts it.
    fn typed(self, declared: Type) -> Result<Self, String> {
        if declared.size().is_some_and(|size| size != self.size) {
            return Err(format!("the parameter has {} bytes", self.size));
        }
        match declared {
            Type::Pointer(_) => {
                self.expect(NumberKind::Integer)?;
                return Ok(Self { declared, ..Self::POINTER });
            }
            Type::Number(dtype) if dtype.is_integer() => self.expect(NumberKind::Integer)?,
            // PTX may declare a smaller float as an integer.
            Type::Number(_) if self.size > 2 => self.expect(NumberKind::Float)?,
            _ => {}
        }
        Ok(Self { declared, ..self })
    }
}

/// A kernel's parameters.
pub struct Slots {
    /// `None` if neither the image nor the caller tells them.
    pub all: Option<Vec<Slot>>,
    /// The types of those that the caller passes, if they are known.
    pub signature: Option<Vec<Type>>,
}

/// `appended` is the number of pointers that follow the caller's arguments. The error says why
/// `stated` does not fit the kernel.
pub fn slots(
    table: Option<&binary::Kernel>,
    stated: Option<&str>,
    appended: usize,
) -> Result<Slots, String> {
    let stated = stated.map(signature::stated).transpose()?;
    let untyped: Vec<_> = match (table, &stated) {
        (Some(table), _) => table.parameters.iter().map(Slot::of).collect(),
        (None, None) => return Ok(Slots { all: None, signature: None }),
        (None, Some(types)) => {
            let of_size = |size| Slot::of(&Parameter { size, ..Parameter::default() });
            let sizes = types.iter().map(|it| it.size().map(of_size));
            let all = sizes.chain(std::iter::repeat_n(Some(Slot::POINTER), appended));
            all.collect::<Option<_>>().ok_or("the size of ? is not known for this kernel")?
        }
    };
    let typed = |types: Vec<Type>| {
        let (count, expected) = (types.len(), untyped.len().saturating_sub(appended));
        if count != expected {
            return Err(format!("it lists {count}, and the kernel's parameters are {expected}"));
        }
        let mut all = untyped.clone();
        for (index, (slot, &declared)) in all.iter_mut().zip(&types).enumerate() {
            let explain = |why| format!("it has {declared} at [{index}], but {why}");
            *slot = slot.typed(declared).map_err(explain)?;
        }
        Ok(Slots { all: Some(all), signature: Some(types) })
    };
    if let Some(types) = stated {
        return typed(types);
    }
    // A symbol that disagrees with the table was misread, so none of its types is used.
    let from_symbol = table.and_then(|table| typed(signature::of_symbol(&table.name)?).ok());
    Ok(from_symbol.unwrap_or(Slots { all: Some(untyped), signature: None }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_that_the_table_contradicts_gives_no_types() {
        let types = |sizes: &[u32]| {
            let parameter = |&size| Parameter { size, ..Parameter::default() };
            let (name, parameters) = ("_Z1kfd".into(), sizes.iter().map(parameter).collect());
            let table = binary::Kernel { name, parameters, ..binary::Kernel::default() };
            slots(Some(&table), None, 0).unwrap().signature
        };
        assert_eq!(types(&[4, 8]), signature::stated("float, double").ok());
        assert_eq!([types(&[4, 4]), types(&[4])], [None, None]);
    }

    #[test]
    fn with_no_table_a_signature_gives_the_sizes() {
        let all = slots(None, Some("int, half"), 1).unwrap().all.unwrap();
        assert_eq!(all.iter().map(|slot| slot.size).collect::<Vec<_>>(), [4, 2, 8]);
        assert!(slots(None, Some("?"), 0).is_err());
    }
}
