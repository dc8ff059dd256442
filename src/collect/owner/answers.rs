//! Reads what pip, uv, Poetry, pixi and conda answer when they are asked what they would install.
//!
//! Each reader returns `None` for an answer in a form that it does not know.

use serde::{Deserialize, de::DeserializeOwned};

use super::inventory::Kind;
use crate::model::{Release, normalise_name};

/// A package that an installer would put into the environment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wanted {
    pub kind: Kind,
    pub name: String,
    /// In the form of `Installed::version`.
    pub version: String,
    pub size: Size,
}

/// The size of a package's file, or where to ask for it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Size {
    Bytes(u64),
    OfAddress(String),
    OnPage {
        page: String,
        file_name: String,
    },
    #[default]
    Unknown,
}

impl Wanted {
    pub fn wheel(name: &str, version: &str) -> Self {
        let (name, version) = (normalise_name(name), version.to_owned());
        Self { kind: Kind::Wheel, name, version, size: Size::Unknown }
    }

    pub fn pin(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }
}

/// The JSON in `output`. A notice may come before it.
fn json<T: DeserializeOwned>(output: &str) -> Option<T> {
    let starts = [0].into_iter().chain(output.match_indices('\n').map(|(at, _)| at + 1));
    starts.filter(|start| output[*start..].starts_with(['{', '['])).find_map(|start| {
        serde_json::Deserializer::from_str(&output[start..]).into_iter().next()?.ok()
    })
}

/// Reads `pip install --dry-run --report`.
pub fn pip_report(output: &str) -> Option<Vec<Wanted>> {
    let report: serde_json::Value = json(output)?;
    let read = |item: &serde_json::Value| {
        let (metadata, address) = (&item["metadata"], item["download_info"]["url"].as_str()?);
        let wanted = Wanted::wheel(metadata["name"].as_str()?, metadata["version"].as_str()?);
        Some(Wanted { size: Size::OfAddress(address.to_owned()), ..wanted })
    };
    report["install"].as_array()?.iter().map(read).collect()
}

/// Reads the lines such as ` + six==1.17.0` of a `--dry-run` of uv. Every release of uv has them.
pub fn uv_dry_run(output: &str) -> Vec<Wanted> {
    let read = |line: &str| {
        let (name, rest) = line.trim_start().strip_prefix("+ ")?.split_once("==")?;
        Some(Wanted::wheel(name, rest.split(' ').next()?))
    };
    output.lines().filter_map(read).collect()
}

/// Reads the lines such as `  - Installing six (1.17.0)` of `poetry install --dry-run`.
pub fn poetry_dry_run(output: &str) -> Vec<Wanted> {
    let read = |line: &str| {
        let (name, rest) = line.split_once(" Installing ")?.1.split_once(" (")?;
        let version = rest.split([' ', ')']).next()?;
        (!rest.contains("Skipped") && !name.contains(' ')).then(|| Wanted::wheel(name, version))
    };
    output.lines().filter_map(read).collect()
}

/// Reads `pixi list --json`.
pub fn pixi_list(output: &str) -> Option<Vec<Wanted>> {
    #[derive(Deserialize)]
    struct Row {
        name: String,
        version: Option<String>,
        build: Option<String>,
        size_bytes: Option<u64>,
        kind: String,
        url: Option<String>,
    }
    let read = |row: Row| {
        let version = row.version?;
        if row.kind == "conda" {
            return Some(conda_package(row.name, &version, &row.build?, row.size_bytes));
        }
        // A folder of the user's has no address, and is not downloaded.
        let address = row.url.filter(|url| url.starts_with("http"));
        let size = address.map_or(Size::Unknown, Size::OfAddress);
        Some(Wanted { size, ..Wanted::wheel(&row.name, &version) })
    };
    Some(json::<Vec<Row>>(output)?.into_iter().filter_map(read).collect())
}

/// Reads `conda install --dry-run --json`: the packages to link, and the names to unlink.
pub fn conda_dry_run(output: &str) -> Option<(Vec<Wanted>, Vec<String>)> {
    let answer: serde_json::Value = json(output)?;
    answer["success"].as_bool().filter(|success| *success)?;
    let rows = |key: &str| answer["actions"][key].as_array().into_iter().flatten();
    let read = |row: &serde_json::Value| {
        // conda gives a size only for what its cache lacks.
        let fetched = rows("FETCH").find(|fetched| fetched["name"] == row["name"]);
        let bytes = fetched.unwrap_or(row)["size"].as_u64().unwrap_or(0);
        let (version, build) = (row["version"].as_str()?, row["build_string"].as_str()?);
        Some(conda_package(row["name"].as_str()?.to_owned(), version, build, Some(bytes)))
    };
    let unlinked = rows("UNLINK").filter_map(|row| row["name"].as_str().map(str::to_owned));
    Some((rows("LINK").map(read).collect::<Option<_>>()?, unlinked.collect()))
}

fn conda_package(name: String, version: &str, build: &str, bytes: Option<u64>) -> Wanted {
    let size = bytes.map_or(Size::Unknown, Size::Bytes);
    Wanted { kind: Kind::Conda, name, version: format!("{version}={build}"), size }
}

/// The words of a failure that conda or mamba reports as JSON.
pub fn conda_error(output: &str) -> Option<String> {
    let answer: serde_json::Value = json(output)?;
    let problems = answer["solver_problems"].as_array().into_iter().flatten();
    let lines: Vec<_> =
        problems.chain([&answer["message"]]).filter_map(serde_json::Value::as_str).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The packages of `uv.lock`, `pylock.toml` or `poetry.lock`, as far as they tell sizes.
#[derive(Debug, Default, Deserialize)]
pub struct Locked {
    #[serde(default, alias = "package")]
    packages: Vec<LockedPackage>,
}

#[derive(Debug, Deserialize)]
struct LockedPackage {
    name: String,
    version: Option<String>,
    #[serde(default, alias = "files")]
    wheels: Vec<LockedFile>,
    source: Option<LockedSource>,
}

#[derive(Debug, Deserialize)]
struct LockedFile {
    #[serde(alias = "file")]
    url: Option<String>,
    size: Option<u64>,
}

#[derive(Debug, Deserialize)]
struct LockedSource {
    url: Option<String>,
}

impl Locked {
    pub fn read(text: &str) -> Option<Self> {
        toml_edit::de::from_str(text).ok()
    }

    /// Gives each of `wanted` the size of its wheel for this machine and `python`.
    pub fn add_sizes(&self, wanted: &mut [Wanted], python: Option<Release>) {
        for wanted in wanted {
            wanted.size = self.size_of(wanted, python).unwrap_or_default();
        }
    }

    fn size_of(&self, wanted: &Wanted, python: Option<Release>) -> Option<Size> {
        let package = self.packages.iter().find(|package| {
            normalise_name(&package.name) == wanted.name
                && package.version.as_ref() == Some(&wanted.version)
        })?;
        let (file, name) = package.wheels.iter().find_map(|file| {
            Some((file, file.url.clone().filter(|name| suits_this_machine(name, python))?))
        })?;
        let index = package.source.as_ref().and_then(|source| source.url.as_deref());
        let page = format!("{}/{}/", index.unwrap_or("https://pypi.org/simple"), wanted.name);
        Some(match file.size {
            Some(bytes) => Size::Bytes(bytes),
            None if name.contains("://") => Size::OfAddress(name),
            None => Size::OnPage { page, file_name: name },
        })
    }
}

/// True for a wheel's name with this system's and this Python's tags. It only serves to find a
/// size, so glibc's version is ignored.
fn suits_this_machine(file_name: &str, python: Option<Release>) -> bool {
    let mut tags = file_name.strip_suffix(".whl").unwrap_or_default().rsplit('-');
    let (Some(platform), Some(abi)) = (tags.next(), tags.next()) else { return false };
    let own_abi = python.map(|it| format!("cp{}{}", it.major, it.minor)).unwrap_or_default();
    let is_own_platform = if cfg!(windows) {
        platform == "win_amd64"
    } else {
        platform.contains("linux")
            && !platform.contains("musl")
            && platform.ends_with(std::env::consts::ARCH)
    };
    (platform == "any" || is_own_platform) && ["none", "abi3", &own_abi].contains(&abi)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pins(wanted: &[Wanted]) -> Vec<String> {
        wanted.iter().map(Wanted::pin).collect()
    }

    #[test]
    fn dry_runs_give_only_what_would_be_installed() {
        let uv = "Would install 2 packages\r\n - six==1.16.0\r\n + torch==2.7.1+cu126\r\n + d @ file:///d\r\n";
        assert_eq!(pins(&uv_dry_run(uv)), ["torch==2.7.1+cu126"]);
        let poetry = "Installing dependencies from lock file\n  - Installing Jinja2 (3.1.6)\n  \
            • Installing a (1.0 3f2c1d)\n  - Installing b (2): Skipped for the following reason: x";
        assert_eq!(pins(&poetry_dry_run(poetry)), ["jinja2==3.1.6", "a==1.0"]);
    }

    #[test]
    fn json_may_follow_a_notice_and_anything_else_is_no_answer() {
        let output = "[notice] x\n{\"success\": true, \"message\": \"All installed\"}\nbye";
        assert_eq!(conda_dry_run(output), Some((vec![], vec![])));
        for text in ["", "{", "[]", "{\"install\": [1]}", "{\"success\": false}"] {
            assert_eq!((pip_report(text), conda_dry_run(text)), (None, None));
        }
    }

    #[test]
    fn a_size_is_that_of_this_pythons_wheel() {
        let lock = r#"[[package]]
            name = "a"
            version = "1"
            wheels = [
                { url = "https://x/a-1-cp312-cp312-any.whl", size = 1 },
                { url = "https://x/a-1-cp311-cp311-macosx_11_0_arm64.whl", size = 2 },
                { url = "https://x/a-1-cp311-cp311-any.whl", size = 3 },
            ]"#;
        let mut wanted = [Wanted::wheel("a", "1"), Wanted::wheel("a", "2")];
        Locked::read(lock).unwrap().add_sizes(&mut wanted, Some(Release::new(3, 11, 0)));
        assert_eq!(wanted.map(|it| it.size), [Size::Bytes(3), Size::Unknown]);
    }
}
