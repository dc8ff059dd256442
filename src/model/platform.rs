//! [`Platform`]: the facts that decide which of a release's wheels an installer takes.

use serde::{Deserialize, Serialize};

use super::{Host, Os, ParseError, Release, requirement, requires::Markers};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub os: Os,
    /// `x86_64` or `aarch64`.
    pub cpu: String,
    /// With no version, every wheel's Python tag fits.
    pub python: Option<Release>,
    /// With no version, every `manylinux` wheel fits.
    pub glibc: Option<Release>,
}

impl Platform {
    /// An unknown system is taken for Linux, and an unknown processor for x86-64.
    pub fn of(host: &Host, python: Option<Release>) -> Self {
        Self {
            os: if host.os == Os::Unknown { Os::Linux } else { host.os },
            cpu: if host.cpu.is_empty() { "x86_64" } else { &host.cpu }.to_owned(),
            python,
            glibc: host.glibc,
        }
    }

    /// Reads a name such as `linux-aarch64` into a system and a processor.
    pub fn parse_name(name: &str) -> Result<(Os, &'static str), ParseError> {
        match name.to_ascii_lowercase().replace('_', "-").as_str() {
            "linux" | "linux-x86-64" | "linux-amd64" | "linux-64" => Ok((Os::Linux, "x86_64")),
            "linux-aarch64" | "linux-arm64" => Ok((Os::Linux, "aarch64")),
            "windows" | "windows-x86-64" | "windows-amd64" | "win-amd64" | "win-64" => {
                Ok((Os::Windows, "x86_64"))
            }
            _ => Err(ParseError::new(name, "linux-x86_64, linux-aarch64 or windows-x86_64")),
        }
    }

    fn os_name(&self) -> &'static str {
        match self.os {
            Os::Windows => "windows",
            Os::Macos => "macos",
            Os::Linux | Os::Unknown => "linux",
        }
    }

    /// Such as `linux-x86_64`, as the tables spell it.
    pub fn name(&self) -> String {
        format!("{}-{}", self.os_name(), self.cpu)
    }

    pub fn is_windows(&self) -> bool {
        self.os == Os::Windows
    }

    pub fn markers(&self) -> Markers {
        Markers::on(self.python, self.os_name(), &self.cpu)
    }

    /// True unless `Requires-Python` excludes this Python.
    pub fn meets_python(&self, specifier: Option<&str>) -> bool {
        let excludes = |(specifier, python): (_, Release)| {
            requirement::excludes(specifier, &python.to_string())
        };
        !specifier.zip(self.python).is_some_and(excludes)
    }

    pub fn has_glibc(&self, needed: Option<Release>) -> bool {
        self.glibc.zip(needed).is_none_or(|(glibc, needed)| glibc.series() >= needed.series())
    }

    /// Ranks a release's wheels as an installer does: the most specific that the system can load.
    pub fn preference(&self, tags: Tags) -> impl Ord + use<> {
        (self.has_glibc(tags.glibc()), !tags.is_pure(), tags.glibc())
    }

    /// True if the wheel is for this Python, system and processor, whatever glibc it needs.
    pub fn suits(&self, tags: Tags) -> bool {
        let is_for_system = |tag: &str| match self.os {
            _ if tag == "any" => true,
            Os::Windows => tag == if self.cpu == "x86_64" { "win_amd64" } else { "win_arm64" },
            Os::Macos => {
                let cpu = if self.cpu == "aarch64" { "arm64" } else { &self.cpu };
                tag.starts_with("macosx") && (tag.ends_with(cpu) || tag.ends_with("universal2"))
            }
            Os::Linux | Os::Unknown => {
                tag.trim_start_matches("many").starts_with("linux") && tag.ends_with(&self.cpu)
            }
        };
        let is_for_python = |tag: &str| {
            let minor = tag.get(3..).and_then(|digits| digits.parse::<u32>().ok());
            match (tag.get(..3), minor, self.python) {
                (Some("py3"), None, _) | (Some("py3" | "cp3"), _, None) => true,
                (Some(start @ ("py3" | "cp3")), Some(minor), Some(python)) => {
                    minor == python.minor
                        || minor < python.minor && (start == "py3" || tags.abi == "abi3")
                }
                _ => false,
            }
        };
        // A final `t` marks a wheel for the free-threaded interpreter.
        !tags.abi.ends_with('t')
            && tags.python.split('.').any(is_for_python)
            && tags.system.split('.').any(is_for_system)
    }
}

/// The last three parts of a wheel's name, as in `cp312-cp312-manylinux_2_28_x86_64`.
#[derive(Debug, Clone, Copy)]
pub struct Tags<'a> {
    python: &'a str,
    abi: &'a str,
    system: &'a str,
}

impl<'a> Tags<'a> {
    /// Takes a wheel's file name, or its tags alone. Missing parts suit no platform.
    pub fn of(name: &'a str) -> Self {
        let mut parts = name.trim_end_matches(".whl").rsplit('-');
        let mut next = || parts.next().unwrap_or_default();
        Self { system: next(), abi: next(), python: next() }
    }

    /// The oldest glibc with which an installer takes the wheel.
    pub fn glibc(self) -> Option<Release> {
        let minor = |tag: &str| match tag.split('_').collect::<Vec<_>>()[..] {
            ["manylinux", "2", minor, ..] => minor.parse().ok(),
            ["manylinux2014", ..] => Some(17),
            ["manylinux2010", ..] => Some(12),
            ["manylinux1", ..] => Some(5),
            _ => None,
        };
        self.system.split('.').map(minor).min()?.map(|minor| Release::new(2, minor, 0))
    }

    pub fn is_pure(self) -> bool {
        self.system == "any"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linux(minor: u32) -> Platform {
        Platform::of(&Host::default(), Some(Release::new(3, minor, 0)))
    }

    #[test]
    fn a_wheel_suits_its_own_python_and_system() {
        for name in [
            "a-1-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
            "a-1-1-cp38-abi3-manylinux1_x86_64.whl",
            "py2.py3-none-any",
            "cp312-none-linux_x86_64",
        ] {
            assert!(linux(12).suits(Tags::of(name)), "{name}");
        }
        for name in [
            "cp311-cp311-manylinux1_x86_64",
            "cp313-abi3-manylinux1_x86_64",
            "cp312-cp312t-manylinux1_x86_64",
            "cp312-cp312-musllinux_1_2_x86_64",
            "cp312-cp312-manylinux2014_aarch64",
            "cp312-cp312-win_amd64",
            "pp312-pypy312_pp73-manylinux1_x86_64",
            "a.tar.gz",
        ] {
            assert!(!linux(12).suits(Tags::of(name)), "{name}");
        }
    }

    #[test]
    fn the_oldest_tag_gives_the_glibc() {
        let glibc = |tags| Tags::of(tags).glibc().map(|it| it.minor);
        assert_eq!(glibc("py3-none-manylinux_2_28_x86_64.manylinux2014_x86_64"), Some(17));
        assert_eq!(glibc("py3-none-manylinux_2_31_aarch64"), Some(31));
        assert_eq!((glibc("py3-none-linux_x86_64"), glibc("py3-none-win_amd64")), (None, None));
    }
}
