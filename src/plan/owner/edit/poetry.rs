//! Edits a Poetry project: the standard lists, Poetry's own tables and `[[tool.poetry.source]]`.

use toml_edit::{Array, DocumentMut, Item, Key, Value};

use super::{
    lists,
    request::{Edit, Obstacle, Place, Request},
    tables,
};
use crate::model::{normalise_name, owner::Project};
use crate::plan::owner::wish::Wish;
use crate::tables::frameworks::is_companion;

const MAIN: [&str; 3] = ["tool", "poetry", "dependencies"];

pub fn edit(
    document: &mut DocumentMut,
    project: &Project,
    request: &Request,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    request.check_removals(project)?;
    let root = document.as_item_mut();
    lists::rewrite_all(root, request, edit);
    let in_lists = edit.written.clone();
    let groups = tables::keys(root, &["tool", "poetry", "group"]);
    let dev = (vec!["tool", "poetry", "dev-dependencies"], Place::Group("dev".to_owned()));
    let of_groups = groups.iter().map(|it| (group_path(it), Place::Group(it.clone())));
    for (path, place) in [(MAIN.to_vec(), Place::Main), dev].into_iter().chain(of_groups) {
        rewrite_table(root, &path, &place, request, edit)?;
    }
    for wish in &request.wishes {
        let wish = wish.clone().without_label();
        let listed = in_lists.iter().find(|(it, _)| it.name == wish.name).map(|(_, place)| place);
        if listed.is_none() && edit.has(&wish.name) {
            continue;
        }
        let wish = if listed.is_none() { request.for_this_system(&wish) } else { wish };
        let takes_list = listed.is_some() || tables::get(root, &lists::MAIN).is_some();
        if listed.is_none() {
            if takes_list {
                lists::add(root, &lists::MAIN, &wish.to_string())?;
            }
            edit.written.push((wish.clone(), Place::Main));
        }
        // Beside a standard list, Poetry's table only names the source.
        let path = if let Some(Place::Group(it)) = listed { group_path(it) } else { MAIN.to_vec() };
        if !takes_list || wish.index.is_some() {
            write(root, &path, &wish, !takes_list)?;
        }
    }
    Ok(())
}

fn group_path(group: &str) -> Vec<&str> {
    vec!["tool", "poetry", "group", group, "dependencies"]
}

fn rewrite_table(
    root: &mut Item,
    path: &[&str],
    place: &Place,
    request: &Request,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    for key in tables::keys(root, path) {
        let name = normalise_name(&key);
        let Some(entry) = tables::get(root, &[path, &[&key]].concat()).cloned() else { continue };
        if request.kept.contains(&name) {
            edit.kept.push(place.clone());
        }
        if request.is_removed(&name) {
            let table = tables::table(root, path)?;
            let comments = table.key(&key).map(|it| it.leaf_decor().clone()).unwrap_or_default();
            table.remove(&key);
            // Its successor inherits the markers, `optional` and the comments.
            if let Some(wish) = request.wish_for(&name) {
                table
                    .entry_format(&Key::new(&wish.name).with_leaf_decor(comments))
                    .or_insert(entry.clone());
            }
            edit.dropped.push((name.clone(), place.clone()));
        }
        let Some(wish) = request.wish_for(&name) else { continue };
        if entry.is_array() || entry.is_array_of_tables() {
            return Err(Obstacle::SeveralVariants(name));
        }
        let extras = entry.get("extras").and_then(Item::as_array).into_iter().flatten();
        let version = tables::field(&entry, "version");
        let old = Wish {
            name,
            extras: extras.filter_map(Value::as_str).map(str::to_owned).collect(),
            specifier: version.map(as_specifier).unwrap_or_default(),
            ..Wish::default()
        };
        let new = wish.clone().without_label().in_place_of(&old);
        let only_names_source = version.is_none() && edit.has(&new.name);
        write(root, path, &new, !only_names_source)?;
        if !only_names_source {
            edit.replace(&old, &new, Some(place.clone()));
        }
    }
    Ok(())
}

/// Poetry's `2.5.1` is `==2.5.1`, and its `*` is no specifier.
fn as_specifier(version: &str) -> String {
    match version.replace(' ', "") {
        any if any == "*" => String::new(),
        bare if bare.starts_with(|c: char| c.is_ascii_digit()) => format!("=={bare}"),
        other => other,
    }
}

fn write(root: &mut Item, path: &[&str], wish: &Wish, with_version: bool) -> Result<(), Obstacle> {
    let mut fields = Vec::new();
    if with_version {
        let version = wish.specifier.strip_prefix("==").unwrap_or(&wish.specifier);
        fields.push(("version", Some(if version.is_empty() { "*" } else { version }.into())));
        let extras = (!wish.extras.is_empty()).then(|| Array::from_iter(&wish.extras).into());
        fields.extend([("extras", extras), ("url", None)]);
        fields.extend(wish.marker.as_ref().map(|marker| ("markers", Some(marker.into()))));
    }
    // The dependency's table is made first, so that it stands before the source in the file.
    tables::table(root, path)?;
    if let Some((name, address)) = wish.index_name().zip(wish.index.as_deref()) {
        let settings = tables::table(root, &["tool", "poetry"])?;
        let explicit = ("priority", "explicit".into());
        let name = tables::index_named(settings, "source", (&name, address), explicit)?;
        fields.push(("source", Some(name.into())));
    } else if wish.name == "torch" || is_companion(&wish.name) {
        fields.push(("source", None));
    }
    let table = tables::table(root, path)?;
    let key = tables::key_for(table, &wish.name);
    tables::set_fields(table, &key, fields);
    if table.get(&key).and_then(Item::as_table_like).is_some_and(toml_edit::TableLike::is_empty) {
        table.remove(&key);
    }
    Ok(())
}
