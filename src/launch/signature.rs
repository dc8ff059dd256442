//! Reads the [`Type`] of each of a kernel's parameters: [`stated`] from the caller's text, and
//! [`of_symbol`] from a mangled C++ name.

use std::fmt;

use crate::{
    binary,
    tables::kernel_types::{self, Dtype},
};

const QUALIFIERS: [&str; 6] =
    ["const", "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__"];
/// C uses pointers to these for memory of any type.
const RAW_MEMORY: [&str; 4] = ["void", "char", "unsigned char", "uint8_t"];
/// The words that can end a type of several words, and so are no parameter's name.
const KEYWORDS: [&str; 7] = ["char", "short", "int", "long", "float", "double", "unsigned"];
/// torch's traits for the type in which a kernel computes: its argument, but at least float32.
const WIDENING_TRAITS: [&str; 2] = ["at::OpMathType<", "at::AccumulateType<"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Number(Dtype),
    /// A pointer to elements of this type, or of any type.
    Pointer(Option<Dtype>),
    /// A structure, or anything else that is checked by its size alone.
    Other,
}

impl Type {
    pub fn size(self) -> Option<u32> {
        match self {
            Self::Number(dtype) => Some(u32::from(dtype.bits) / 8),
            Self::Pointer(_) => Some(8),
            Self::Other => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(dtype) => write!(f, "{dtype}"),
            Self::Pointer(Some(dtype)) => write!(f, "{dtype}*"),
            Self::Pointer(None) => f.write_str("void*"),
            Self::Other => f.write_str("?"),
        }
    }
}

/// Parses `int n, const float* x` or `i32, *fp32`. An unknown type is an error, as it may be a typo.
pub fn stated(text: &str) -> Result<Vec<Type>, String> {
    let parameters = split(text).ok_or("its brackets do not match")?;
    let parse = |text: &str| {
        let mut declaration = Declaration::read(text);
        declaration.drop_name();
        let is_opaque = match declaration.words[..] {
            ["?" | "struct" | "enum", ..] => true,
            [name] => kernel_types::is_structure(name),
            _ => false,
        };
        declaration.known().or(is_opaque.then(|| declaration.opaque())).ok_or_else(|| {
            format!("{text:?} is not a known type; write void* for any pointer, and ? for the rest")
        })
    };
    parameters.into_iter().filter(|text| *text != "constexpr").map(parse).collect()
}

/// The types in a C++ symbol, or `None` if it has none that can be trusted.
pub fn of_symbol(symbol: &str) -> Option<Vec<Type>> {
    // `Dp` expands a parameter pack, and the demangler prints `T*...` as `double, int*`.
    if !symbol.starts_with("_Z") || symbol.contains("Dp") {
        return None;
    }
    let text = binary::demangle(symbol);
    let text = text.strip_suffix(')')?;
    let mut depth = 1;
    let opening = text.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    let declarations = split(&text[opening + 1..])?.into_iter().map(Declaration::read);
    Some(declarations.map(|it| it.known().unwrap_or_else(|| it.opaque())).collect())
}

/// Splits at the commas that no brackets enclose. Returns `None` if the brackets do not match.
fn split(text: &str) -> Option<Vec<&str>> {
    if matches!(text.trim(), "" | "void") {
        return Some(Vec::new());
    }
    let (mut parts, mut start, mut brackets, mut angles) = (Vec::new(), 0, 0_usize, 0_usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.checked_sub(1)?,
            // Inside other brackets, `<` and `>` may be operators.
            _ if brackets > 0 => {}
            b'<' => angles += 1,
            b'>' => angles = angles.checked_sub(1)?,
            b',' if angles == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    (brackets == 0 && angles == 0).then_some(parts)
}

/// One parameter, as the words of its base type and the number of pointers around that.
struct Declaration<'a> {
    words: Vec<&'a str>,
    pointers: usize,
}

impl<'a> Declaration<'a> {
    fn read(text: &'a str) -> Self {
        // Triton writes `*kfp32` for a pointer to constants.
        if let Some(element) = text.strip_prefix("*k") {
            return Self { words: vec![element], pointers: 1 };
        }
        let (text, arrays) = text.strip_suffix("[]").map_or((text, 0), |text| (text, 1));
        // A star counts only at the end of a composite type: `Pair<int*>` is no pointer.
        let tail = &text[text.rfind(['>', ')', '}']).unwrap_or(0)..];
        let pointers = if tail.contains("::*") { 0 } else { tail.matches(['*', '&']).count() };
        let words = text.split(|c: char| c.is_whitespace() || c == '*' || c == '&');
        let words = words.filter(|word| !word.is_empty() && !QUALIFIERS.contains(word)).collect();
        Self { words, pointers: pointers + arrays }
    }

    /// Removes the `x` of `float x`, but not the `double` of `long double`.
    fn drop_name(&mut self) {
        let is_name = |word: &str| {
            word.chars().all(|c| c.is_alphanumeric() || c == '_') && !KEYWORDS.contains(&word)
        };
        if self.words.len() > 1 && self.words.last().is_some_and(|word| is_name(word)) {
            self.words.pop();
        }
    }

    fn known(&self) -> Option<Type> {
        let whole = self.words.join(" ");
        let base = whole.strip_prefix("std::").unwrap_or(&whole);
        if self.pointers > 0 && RAW_MEMORY.contains(&base) {
            return Some(Type::Pointer(None));
        }
        let dtype = kernel_types::find(base).or_else(|| widened(base))?;
        Some(match self.pointers {
            0 => Type::Number(dtype),
            pointers => Type::Pointer((pointers == 1).then_some(dtype)),
        })
    }

    fn opaque(&self) -> Type {
        if self.pointers > 0 { Type::Pointer(None) } else { Type::Other }
    }
}

/// The float that `at::OpMathType<c10::Half>::type` stands for. A symbol keeps such a type unresolved.
fn widened(name: &str) -> Option<Dtype> {
    let arguments = WIDENING_TRAITS.iter().find_map(|it| name.strip_prefix(it))?;
    let arguments = arguments.strip_suffix(">::type")?;
    // With `false`, AccumulateType gives the CPU's wider types.
    let element = kernel_types::find(arguments.strip_suffix(", true").unwrap_or(arguments))?;
    let is_float = matches!(element.code, Dtype::FLOAT | Dtype::BFLOAT);
    is_float.then_some(Dtype { code: Dtype::FLOAT, bits: element.bits.max(32) })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn shown(types: &[Type]) -> String {
        types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn c_numpy_and_triton_spell_the_same_signature() {
        for text in [
            "unsigned int n, float a, const __half *__restrict__ x, float** y, struct Five five",
            "std::uint32_t i8, float half, __half x[], float4* y, __grid_constant__ CUtensorMap map",
            "uint, float, half*, uint8_t*, __half2",
            "unsigned n, float32, float16*, char*, ?",
            "u32, fp32, *kfp16, void *, constexpr, enum Mode",
        ] {
            assert_eq!(shown(&stated(text).unwrap()), "uint32, float32, float16*, void*, ?");
        }
        assert_eq!(stated(" "), Ok(Vec::new()));
        for text in ["flaot*", "int,", "long double", "flaot4*", "int n float a", "V<int", "f4"] {
            assert!(stated(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_symbol_gives_only_the_types_that_are_sure() {
        for (symbol, expected) in [
            ("_ZN4demo4fillIfEEvPT_S1_", Some("float32*, float32")),
            ("_ZN12_GLOBAL__N_12anEf", Some("float32")),
            ("_Z1sIN3c104HalfEEvPT_N2at10OpMathTypeIS2_E4typeE", Some("float16*, float32")),
            ("_Z1sIdEvN2at14AccumulateTypeIT_Lb1EE4typeE", Some("float64")),
            ("_Z1sIfEvN2at14AccumulateTypeIT_Lb0EE4typeE", Some("?")),
            ("_Z4nonev", Some("")),
            ("_Z1rIdLi3EEvPKT_1VIS0_XgtT0_Li2EEES0_", Some("float64*, ?, float64")),
            // f(Pair<int*, float>, void (*)(int, int), float S::*, S*)
            ("_Z1f4PairIPifEPFviiEM1SfPS4_", Some("?, ?, ?, void*")),
            ("_Z1pIJdiEEvDpPT_", None),
            ("saxpy(float)", None),
            ("_Zbroken", None),
        ] {
            assert_eq!(of_symbol(symbol).map(|types| shown(&types)).as_deref(), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(14),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_refused_or_reads_back_as_it_is_shown(
            text in r"(int|float|bf16|void|const|struct|[ ,*&?k]|, |\*|[<>(){}é]){0,8}"
        ) {
            if let Ok(types) = stated(&text) {
                prop_assert_eq!(stated(&shown(&types)), Ok(types));
            }
        }

        #[test]
        fn a_symbol_of_plain_types_gives_each_of_them(codes in "((P|PK)?[bsitjxyfd]){1,12}") {
            let types = of_symbol(&format!("_Z1k{codes}")).unwrap();
            let pointers = types.iter().filter(|it| matches!(it, Type::Pointer(Some(_))));
            prop_assert_eq!(pointers.count(), codes.matches('P').count());
            prop_assert_eq!(types.len(), codes.matches(char::is_lowercase).count());
        }
    }
}
