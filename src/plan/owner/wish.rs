//! [`Wish`]: one requirement of a plan, in the parts that a project's file needs.

use std::fmt;

use crate::model::{Install, normalise_name};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wish {
    pub name: String,
    pub extras: Vec<String>,
    /// Such as `==2.14.1+cu126`. It is empty if any version will do.
    pub specifier: String,
    pub marker: Option<String>,
    pub index: Option<String>,
}

impl Wish {
    /// Reads `name[extras]specifier; marker`, as a plan or a user writes it.
    pub fn parse(requirement: &str) -> Option<Self> {
        let (requirement, marker) = match requirement.split_once(';') {
            Some((requirement, marker)) => (requirement.trim(), Some(marker.trim().to_owned())),
            None => (requirement.trim(), None),
        };
        let is_of_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let rest = requirement.trim_start_matches(is_of_name);
        let name = &requirement[..requirement.len() - rest.len()];
        let with_extras = rest.trim_start().strip_prefix('[').and_then(|it| it.split_once(']'));
        let (extras, specifier) = with_extras.unwrap_or(("", rest));
        let extras = extras.split(',').map(str::trim).filter(|extra| !extra.is_empty());
        name.starts_with(|c: char| c.is_ascii_alphanumeric()).then(|| Self {
            name: normalise_name(name),
            extras: extras.map(str::to_owned).collect(),
            specifier: specifier.replace(|c: char| c.is_whitespace() || "()".contains(c), ""),
            marker,
            index: None,
        })
    }

    pub fn all_of(install: &Install) -> impl Iterator<Item = Self> {
        let wishes = install.requirements.iter().filter_map(|it| Self::parse(it));
        wishes.map(|wish| Self { index: install.index.clone(), ..wish })
    }

    /// The wish without a label such as `+cu126`. In a project the index chooses the build, and
    /// other platforms have no such label.
    pub fn without_label(self) -> Self {
        let specifier = self.specifier.split('+').next().unwrap_or_default().to_owned();
        Self { specifier, ..self }
    }

    /// The name that a project gives the index, such as `pytorch-cu126`.
    pub fn index_name(&self) -> Option<String> {
        Some(format!("pytorch-{}", self.index.as_ref()?.rsplit('/').next()?.replace('.', "-")))
    }

    /// The wish in place of `old`. It keeps the marker, and the extras that choose no GPU build.
    pub fn in_place_of(&self, old: &Self) -> Self {
        let is_kept = |extra: &&String| {
            old.name == self.name
                && !self.extras.contains(extra)
                && (self.extras.is_empty() || !chooses_build(extra))
        };
        let extras = self.extras.iter().chain(old.extras.iter().filter(is_kept)).cloned().collect();
        Self { extras, marker: old.marker.clone(), ..self.clone() }
    }
}

/// True for an extra such as `cuda13`, `and-cuda` or `cpu`.
pub fn chooses_build(extra: &str) -> bool {
    ["cuda", "rocm", "cpu", "tpu"].iter().any(|word| extra.contains(word))
}

impl fmt::Display for Wish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.extras.is_empty() {
            write!(f, "[{}]", self.extras.join(","))?;
        }
        f.write_str(&self.specifier)?;
        self.marker.iter().try_for_each(|marker| write!(f, "; {marker}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_keeps_the_users_marker_and_other_extras() {
        let new = Wish::parse("jax[cuda12]==0.10.2").unwrap();
        let old = Wish::parse("JAX [cuda13, k8s] (>=0.9, <1) ; os_name == 'posix'").unwrap();
        assert_eq!(old.specifier, ">=0.9,<1");
        assert_eq!(
            new.in_place_of(&old).to_string(),
            "jax[cuda12,k8s]==0.10.2; os_name == 'posix'"
        );
        assert_eq!(Wish::parse("--pre"), None);
    }
}
