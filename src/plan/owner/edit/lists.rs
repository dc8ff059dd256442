//! Edits the standard lists of requirements in `pyproject.toml`, which all three tools read.

use toml_edit::{Array, Item, Value};

use super::{
    request::{Edit, Obstacle, Place, Request},
    tables,
};
use crate::plan::owner::wish::Wish;

pub const MAIN: [&str; 2] = ["project", "dependencies"];

/// Rewrites each entry that the request names, in the dependencies, the extras and the groups.
pub fn rewrite_all(root: &mut Item, request: &Request, edit: &mut Edit) {
    rewrite(root, &MAIN, Some(&Place::Main), request, edit);
    for extra in tables::keys(root, &["project", "optional-dependencies"]) {
        let path = ["project", "optional-dependencies", &extra];
        rewrite(root, &path, Some(&Place::Extra(extra.clone())), request, edit);
    }
    for group in tables::keys(root, &["dependency-groups"]) {
        let path = ["dependency-groups", &group];
        rewrite(root, &path, Some(&Place::Group(group.clone())), request, edit);
    }
}

/// Rewrites one list. `place` is `None` for a list of constraints, which installs nothing.
pub fn rewrite(
    root: &mut Item,
    path: &[&str],
    place: Option<&Place>,
    request: &Request,
    edit: &mut Edit,
) {
    let Some(list) = tables::get_mut(root, path).and_then(Item::as_array_mut) else { return };
    let entry = |value: &Value| {
        Wish::parse(value.as_str()?).filter(|old| request.applies(old.marker.as_deref()))
    };
    let names: Vec<_> = list.iter().filter_map(entry).map(|old| old.name).collect();
    let mut position = 0;
    while let Some(value) = list.get_mut(position) {
        position += 1;
        let Some(old) = entry(value) else { continue };
        let wish = request.wish_for(&old.name);
        if let Some(wish) = wish.filter(|it| it.name == old.name || !names.contains(&it.name)) {
            let mut new = wish.clone().without_label().in_place_of(&old);
            if place.is_none() {
                new.extras.clone_from(&old.extras);
            }
            tables::replace(value, new.to_string());
            edit.replace(&old, &new, place.cloned());
            if new.name != old.name {
                edit.dropped.extend(place.map(|place| (old.name, place.clone())));
            }
        } else if let Some(place) = place.filter(|_| request.is_removed(&old.name)) {
            position -= 1;
            tables::remove(list, position);
            edit.dropped.push((old.name, place.clone()));
        } else if request.kept.contains(&old.name) {
            edit.kept.extend(place.cloned());
        }
    }
}

/// Adds a requirement to the list at `path`, which is made if it is missing.
pub fn add(root: &mut Item, path: &[&str], requirement: &str) -> Result<(), Obstacle> {
    let (key, parents) = path.split_last().ok_or(Obstacle::InvalidToml)?;
    let list = tables::table(root, parents)?.entry(key).or_insert(Item::Value(Array::new().into()));
    let list = list.as_array_mut().ok_or(Obstacle::InvalidToml)?;
    if !list.iter().any(|old| old.as_str() == Some(requirement)) {
        tables::push(list, requirement);
    }
    Ok(())
}

/// True if the project's own `dependencies` list says what it needs.
pub fn has_main(root: &Item) -> bool {
    tables::get(root, &["project"]).is_some() && !is_dynamic(root)
}

/// True if the build backend supplies the dependencies, as from a `requirements.txt`.
pub fn is_dynamic(root: &Item) -> bool {
    let dynamic = tables::get(root, &["project", "dynamic"]).and_then(Item::as_array);
    dynamic.is_some_and(|keys| keys.iter().any(|key| key.as_str() == Some("dependencies")))
}
