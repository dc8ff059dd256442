//! What an index's address tells about the wheels on it, without asking it.

use crate::collect::manifest::{Entry, IndexRole, Manifest, Source};
use crate::model::Toolkit;

/// Words in the address of an index that has builds of its own under PyPI's names and versions.
const OWN_BUILDS: [&str; 9] =
    ["cuda", "rocm", "gpu", "jetson", "jetpack", "nightly", "amd.com", "/jp", "/cu1"];

/// An index that a package may come from.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    url: &'a str,
    /// True if PyPI is not searched besides it.
    pub is_only: bool,
}

pub fn candidates<'a>(manifest: &'a Manifest, entry: &'a Entry) -> Vec<Candidate<'a>> {
    if let Source::Index(url) = &entry.source {
        return vec![Candidate { url, is_only: true }];
    }
    let for_wheels = manifest.indexes.iter().filter(|index| index.role != IndexRole::CondaChannel);
    let is_alone = for_wheels.clone().count() == 1;
    let candidate = |index: &'a crate::collect::manifest::Index| Candidate {
        url: &index.url,
        is_only: is_alone && index.role == IndexRole::Main,
    };
    for_wheels.map(candidate).collect()
}

impl<'a> Candidate<'a> {
    /// `cu126` for PyTorch's `.../whl/cu126`, or for a mirror of it.
    pub fn torch_label(self) -> Option<&'a str> {
        let path = self.url.trim_end_matches("torch_stable.html").trim_end_matches('/');
        let (base, label) = path.trim_end_matches("/simple").rsplit_once('/')?;
        let is_label = matches!(label, "cpu" | "xpu")
            || label.strip_prefix("cu").and_then(Toolkit::from_tag).is_some()
            || label
                .strip_prefix("rocm")
                .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        (is_label && base.contains("torch") && !base.contains("nightly")).then_some(label)
    }

    /// True if the index may serve another wheel than PyPI's for one version of this package.
    pub fn may_differ(self, name: &str) -> bool {
        if self.torch_label().is_some() {
            return name.starts_with("torch") || name == "xformers";
        }
        let url = self.url.to_ascii_lowercase();
        url.contains("torch_stable") && name.starts_with("torch")
            || OWN_BUILDS.iter().any(|word| url.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_pytorchs_label_or_builds_of_its_own() {
        let at = |url| Candidate { url, is_only: true };
        assert_eq!(at("https://download.pytorch.org/whl/cu126/").torch_label(), Some("cu126"));
        assert_eq!(
            at("https://mirror.example/pytorch-wheels/rocm6.4").torch_label(),
            Some("rocm6.4")
        );
        for url in
            ["https://download.pytorch.org/whl/nightly/cu130", "https://jetson.example/jp6/cu126"]
        {
            assert!(at(url).torch_label().is_none() && at(url).may_differ("torch"), "{url}");
        }
        assert!(!at("https://mirror.example/simple").may_differ("torch"));
        assert!(!at("https://download.pytorch.org/whl/cu126").may_differ("bitsandbytes"));
    }
}
