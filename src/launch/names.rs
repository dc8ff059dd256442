//! Matches the name that a caller gives with a demangled signature.

use regex::Regex;

/// True if `name` starts `signature`. `void demo::fill<float>(float*)` matches itself,
/// `demo::fill<float>` and `demo::fill`.
pub fn is_exactly(signature: &str, name: &str) -> bool {
    starts(signature, name) || signature.strip_prefix("void ").is_some_and(|it| starts(it, name))
}

/// Also allows any return type, a name without its namespaces, other spacing, and `128` for `128u`.
pub fn is_loosely(signature: &str, name: &str) -> bool {
    let (signature, name) = (compact(signature), compact(name));
    let mut depth = 0;
    signature.char_indices().any(|(at, sign)| {
        depth += i32::from("<(".contains(sign)) - i32::from(">)".contains(sign));
        let rest = &signature[at + sign.len_utf8()..];
        depth == 0 && " :".contains(sign) && !name.is_empty() && starts(rest, &name)
    })
}

fn starts(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']))
}

/// Drops what the demangler adds to a template's arguments: spaces, casts and suffixes.
fn compact(text: &str) -> String {
    static NOISE: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let pattern = r"([<,]) *(?:\([a-z ]+\))?(-?[0-9]+)[ul]*|(,) +| +(>)";
        Regex::new(pattern).expect("the pattern is a constant")
    });
    NOISE.replace_all(text, "$1$2$3$4").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_as_its_author_would_write_it() {
        for (signature, name) in [
            ("std::enable_if<is_float<float>, void>::type only<float>(float*)", "only<float>"),
            ("void tile<float, 128, true>(float*)", "tile<float,128,true>"),
            ("void tile<(unsigned int)128>()", "tile<128>"),
            ("void tile<128u>()", "tile<128>"),
            ("(anonymous namespace)::demo::fill(float*)", "fill"),
        ] {
            assert!(is_loosely(signature, name) && !is_exactly(signature, name), "{signature}");
        }
        for name in ["ill", "Pair", "float", "fill<12>", "demo", ""] {
            assert!(!is_loosely("void demo::fill<128>(a::Pair<int>, float)", name), "{name}");
        }
    }
}
