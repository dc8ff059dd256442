//! Edits a pixi workspace: its conda and PyPI dependencies, and its system requirement on CUDA.

use toml_edit::{Array, DocumentMut, Item, Value};

use super::{
    lists,
    request::{Edit, Obstacle, Place, Request},
    tables,
};
use crate::model::{CondaSpec, Toolkit, normalise_name, owner::Project};
use crate::plan::owner::wish::Wish;
use crate::tables::frameworks::is_companion;

const CONDA: &str = "dependencies";
const PYPI: &str = "pypi-dependencies";

/// The tables of one feature, or of the default feature.
struct Feature {
    path: Vec<String>,
    place: Place,
}

/// The features of the environment, and this machine's platform among the workspace's.
struct Workspace {
    /// The first takes what no feature has yet.
    features: Vec<Feature>,
    platform: &'static str,
    has_other_platforms: bool,
}

pub fn edit(
    document: &mut DocumentMut,
    project: &Project,
    request: &Request,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    request.check_removals(project)?;
    let root = document.as_item_mut();
    let workspace = Workspace::of(root, project, request);
    edit.platform = workspace.has_other_platforms.then_some(workspace.platform);
    lists::rewrite_all(root, request, edit);
    for (path, place) in workspace.tables(root, PYPI) {
        for key in tables::keys(root, &borrowed(&path)) {
            if request.is_removed(&normalise_name(&key)) {
                tables::table(root, &borrowed(&path))?.remove(&key);
                edit.dropped.push((normalise_name(&key), place.clone()));
            }
        }
    }
    for wish in &request.wishes {
        // `pixi add` has no option for an index.
        edit.needs_editor |= wish.index.is_some();
        if wish.index.is_some() || !edit.has(&wish.name) {
            write_wheel(root, &workspace, &wish.clone().without_label(), edit)?;
        }
    }
    for install in request.conda.iter().filter(|install| !install.reinstall) {
        for spec in &install.specs {
            write_conda(root, &workspace, spec, edit)?;
        }
        if let Some(major) = install.cuda {
            edit.required_cuda = require_cuda(root, &workspace, major)?.map(|it| (major, it));
        }
    }
    Ok(())
}

fn borrowed(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

fn extended(path: &[String], more: &[&str]) -> Vec<String> {
    path.iter().cloned().chain(more.iter().map(|key| (*key).to_owned())).collect()
}

impl Workspace {
    fn of(root: &Item, project: &Project, request: &Request) -> Self {
        let is_pyproject = project.manifest.path.ends_with("pyproject.toml");
        let base = extended(&[], if is_pyproject { &["tool", "pixi"] } else { &[] });
        let at = |more: &[&str]| tables::get(root, &borrowed(&extended(&base, more)));
        let name = project.environment.as_deref().unwrap_or("default");
        let listed = at(&["environments", name, "features"]).or(at(&["environments", name]));
        let names = listed.and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
        let mut features: Vec<_> = names
            .map(|name| Feature {
                path: extended(&base, &["feature", name]),
                place: Place::Group(name.to_owned()),
            })
            .collect();
        let lacks_default = at(&["environments", name, "no-default-feature"]);
        if lacks_default.and_then(Item::as_bool) != Some(true) || features.is_empty() {
            let position = if name == "default" { 0 } else { features.len() };
            features.insert(position, Feature { path: base.clone(), place: Place::Main });
        }
        let platforms = at(&["workspace", "platforms"]).or(at(&["project", "platforms"]));
        let platform = match request.snapshot.machine.host.cpu.as_str() {
            _ if request.is_windows() => "win-64",
            "aarch64" => "linux-aarch64",
            _ => "linux-64",
        };
        let has_other_platforms = platforms.and_then(Item::as_array).is_some_and(|it| it.len() > 1);
        Self { features, platform, has_other_platforms }
    }

    /// The existing tables of this `kind` that apply here, those for this platform first.
    fn tables(&self, root: &Item, kind: &str) -> Vec<(Vec<String>, Place)> {
        let paths = self.features.iter().flat_map(|feature| {
            [&["target", self.platform, kind][..], &[kind]]
                .map(|more| (extended(&feature.path, more), feature.place.clone()))
        });
        paths.filter(|(path, _)| tables::get(root, &borrowed(path)).is_some()).collect()
    }

    /// The table to write `name` into, and its present entry. Other platforms keep theirs.
    fn home(&self, root: &Item, kind: &str, name: &str) -> (Vec<String>, Place, Option<Item>) {
        let found = self.tables(root, kind).into_iter().find_map(|(path, place)| {
            let table = tables::get(root, &borrowed(&path))?.as_table_like()?;
            let entry = table.get(&tables::key_for(table, name))?.clone();
            Some((path, place, Some(entry)))
        });
        let first = &self.features[0];
        let (path, place, entry) =
            found.unwrap_or_else(|| (extended(&first.path, &[kind]), first.place.clone(), None));
        let feature = self.features.iter().find(|it| it.place == place).unwrap_or(first);
        let own = extended(&feature.path, &["target", self.platform, kind]);
        (if self.has_other_platforms { own } else { path }, place, entry)
    }
}

/// The requirement that an entry of either kind of table states.
fn stated(name: &str, entry: &Item) -> Wish {
    let extras = entry.get("extras").and_then(Item::as_array).into_iter().flatten();
    let version = tables::field(entry, "version").filter(|version| *version != "*");
    Wish {
        name: name.to_owned(),
        extras: extras.filter_map(Value::as_str).map(str::to_owned).collect(),
        specifier: version.unwrap_or_default().replace(' ', ""),
        ..Wish::default()
    }
}

fn write_wheel(
    root: &mut Item,
    workspace: &Workspace,
    wish: &Wish,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    let (path, place, entry) = workspace.home(root, PYPI, &wish.name);
    let old = stated(&wish.name, &entry.unwrap_or_default());
    let new = wish.in_place_of(&old);
    let version = if new.specifier.is_empty() { "*" } else { &new.specifier };
    let mut fields = vec![
        ("version", Some(version.into())),
        ("extras", (!new.extras.is_empty()).then(|| Array::from_iter(&new.extras).into())),
        ("url", None),
    ];
    if new.name == "torch" || is_companion(&new.name) {
        fields.push(("index", new.index.as_ref().map(Value::from)));
    }
    let table = tables::table(root, &borrowed(&path))?;
    let key = tables::key_for(table, &new.name);
    tables::set_fields(table, &key, fields);
    edit.replace(&old, &new, Some(place));
    Ok(())
}

fn write_conda(
    root: &mut Item,
    workspace: &Workspace,
    spec: &CondaSpec,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    let (path, place, entry) = workspace.home(root, CONDA, &spec.name);
    let entry = entry.unwrap_or_default();
    // The user's own range stays where the plan asks only for another build.
    let own = tables::field(&entry, "version").filter(|_| spec.version == "*");
    let version = own.unwrap_or(&spec.version);
    let mut fields = vec![("version", Some(version.into()))];
    fields.extend(spec.build.as_ref().map(|build| ("build", Some(build.into()))));
    tables::set_fields(tables::table(root, &borrowed(&path))?, &spec.name, fields);

    let new = CondaSpec { version: version.to_owned(), ..spec.clone() };
    let (old_version, old_build) =
        (tables::field(&entry, "version"), tables::field(&entry, "build"));
    let old = CondaSpec::new(&spec.name, old_version.unwrap_or("*"), old_build);
    let replaces_build = old.build.is_some() && new.build.is_some() && old.build != new.build;
    if replaces_build || old.version != "*" && old.version != new.version {
        edit.changed_pins.push((old.to_string(), new.to_string()));
    }
    edit.conda.push((new, place));
    Ok(())
}

/// pixi solves for a machine with no GPU, unless the workspace says that it needs a driver. Returns
/// the feature that was changed.
fn require_cuda(
    root: &mut Item,
    workspace: &Workspace,
    major: u32,
) -> Result<Option<Place>, Obstacle> {
    let path_of = |feature: &Feature| extended(&feature.path, &["system-requirements"]);
    let stated = workspace.features.iter().find_map(|feature| {
        let cuda = tables::get(root, &borrowed(&path_of(feature)))?.get("cuda")?.as_str()?;
        Some((cuda.parse::<Toolkit>().ok()?.major, feature))
    });
    let feature = match stated {
        Some((own, _)) if own == major => return Ok(None),
        Some((_, feature)) => feature,
        None => &workspace.features[0],
    };
    tables::set(tables::table(root, &borrowed(&path_of(feature)))?, "cuda", major.to_string());
    Ok(Some(feature.place.clone()))
}
