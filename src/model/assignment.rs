//! Reads one value from the text of a Python file or a C header, such as torch's `version.py`.

/// The literal that a Python file assigns to a name: a string or `None`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Assigned<'a> {
    Text(&'a str),
    None,
}

/// The last top-level assignment to `name`, as in `cuda: Optional[str] = '13.2'`.
pub fn assignment<'a>(source: &'a str, name: &str) -> Option<Assigned<'a>> {
    let value = source.split(['\n', '\r']).rev().find_map(|line| {
        let (target, value) = line.split_once('=')?;
        (target.split(':').next()?.trim_end() == name).then_some(value.trim())
    })?;
    if value.split('#').next()?.trim_end() == "None" {
        return Some(Assigned::None);
    }
    let quote = value.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    value[1..].split_once(quote).map(|(text, _)| Assigned::Text(text))
}

/// A C header's value for a name, without quotes: `#define TF_CUDA_VERSION "12.5.1"`.
pub fn definition<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    source.split(['\n', '\r']).find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == "#define" && words.next()? == name)
            .then_some(words.next()?.trim_matches('"'))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn assignments_may_be_annotated_or_computed() {
        let source = "__all__ = ['cuda']\r\ncuda: Optional[str] = '13.2'\r\nhip = None  # no\nxpu = f()\nif a:\n    cuda = '1'\n";
        assert_eq!(assignment(source, "cuda"), Some(Assigned::Text("13.2")));
        assert_eq!(assignment(source, "hip"), Some(Assigned::None));
        assert_eq!(assignment(source, "xpu"), None);
    }

    #[test]
    fn a_definition_loses_its_quotes() {
        assert_eq!(definition("#define AB 1\r\n  #define\tA \"12.5.1\"\n", "A"), Some("12.5.1"));
        assert_eq!(definition("#define A\n1", "A"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_properties())]

        #[test]
        fn a_written_value_is_read_back(value in "[0-9a-z.+ #=:é]{0,12}", noise in "[a-z=:'\" é]{0,20}") {
            let source = format!("_{noise}\ncuda: str = \"{value}\"\n _{noise}");
            prop_assert_eq!(assignment(&source, "cuda"), Some(Assigned::Text(&value)));
        }
    }
}
