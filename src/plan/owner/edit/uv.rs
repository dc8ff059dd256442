//! Edits a uv project: its requirements, `[tool.uv.sources]` and `[[tool.uv.index]]`.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};

use super::{
    lists,
    request::{Edit, Obstacle, Place, Request},
    tables,
};
use crate::model::owner::Project;
use crate::plan::owner::wish::Wish;
use crate::tables::frameworks::is_companion;

const CONSTRAINTS: [&str; 3] = ["tool", "uv", "constraint-dependencies"];
const OVERRIDES: [&str; 3] = ["tool", "uv", "override-dependencies"];
const SOURCES: [&str; 3] = ["tool", "uv", "sources"];

pub fn edit(
    document: &mut DocumentMut,
    project: &Project,
    request: &Request,
    edit: &mut Edit,
) -> Result<(), Obstacle> {
    let root = document.as_item_mut();
    lists::rewrite_all(root, request, edit);
    let dev = Place::Group("dev".to_owned());
    lists::rewrite(root, &["tool", "uv", "dev-dependencies"], Some(&dev), request, edit);
    let limits = |root: &Item| {
        [CONSTRAINTS, OVERRIDES].map(|it| tables::get(root, &it).map(Item::to_string))
    };
    let before = limits(root);
    lists::rewrite(root, &CONSTRAINTS, None, request, edit);
    let no_removals = Request { removed: &[], ..request.clone() };
    lists::rewrite(root, &OVERRIDES, None, &no_removals, edit);
    edit.needs_editor = limits(root) != before;

    for wish in &request.wishes {
        let wish = wish.clone().without_label();
        // A source applies only to a package that the project names itself.
        if !edit.has(&wish.name) {
            if lists::is_dynamic(root) && request.snapshot.software.package(&wish.name).is_some() {
                return Err(Obstacle::ListedElsewhere(wish.to_string()));
            }
            let wish = request.for_this_system(&wish);
            let (path, place) = if lists::has_main(root) {
                (lists::MAIN, Place::Main)
            } else {
                (["dependency-groups", "dev"], dev.clone())
            };
            lists::add(root, &path, &wish.to_string())?;
            edit.written.push((wish.clone(), place));
        }
        set_source(root, &wish, request)?;
    }
    for (_, name) in project.needs.iter().filter(|(_, name)| request.is_removed(name)) {
        // uv's documented way to drop a dependency of a dependency.
        lists::add(root, &OVERRIDES, &format!("{name}; sys_platform == 'never'"))?;
        edit.needs_editor = true;
    }
    Ok(())
}

/// Sends the package to the wish's index on this operating system, or back to the default index.
fn set_source(root: &mut Item, wish: &Wish, request: &Request) -> Result<(), Obstacle> {
    let is_of_torch = wish.name == "torch" || is_companion(&wish.name);
    if wish.index.is_none() && !(is_of_torch && tables::get(root, &SOURCES).is_some()) {
        return Ok(());
    }
    let sources = tables::table(root, &SOURCES)?;
    let key = tables::key_for(sources, &wish.name);
    let mut entries: Vec<InlineTable> = match sources.get(&key).cloned().map(Item::into_value) {
        Some(Ok(Value::InlineTable(entry))) => vec![entry],
        Some(Ok(Value::Array(list))) => {
            list.iter().filter_map(Value::as_inline_table).cloned().collect()
        }
        _ => Vec::new(),
    };
    if entries.iter().any(|entry| entry.contains_key("extra") || entry.contains_key("group")) {
        return Err(Obstacle::SeveralVariants(wish.name.clone()));
    }
    let marker_of = |entry: &InlineTable| entry.get("marker")?.as_str().map(str::to_owned);
    let own = entries.iter().position(|entry| request.applies(marker_of(entry).as_deref()));
    let marker = match own {
        Some(position) => marker_of(&entries.remove(position)),
        None => Some(request.platform_marker().to_owned()),
    };
    if let Some((name, address)) = wish.index_name().zip(wish.index.as_deref()) {
        let settings = tables::table(root, &["tool", "uv"])?;
        let explicit = ("explicit", true.into());
        let name = tables::index_named(settings, "index", (&name, address), explicit)?;
        let fields = [("index", name)].into_iter().chain(marker.map(|it| ("marker", it)));
        entries.insert(own.unwrap_or(entries.len()), fields.collect());
    }
    write_source(root, &key, entries)
}

fn write_source(root: &mut Item, key: &str, mut entries: Vec<InlineTable>) -> Result<(), Obstacle> {
    let sources = tables::table(root, &SOURCES)?;
    match (sources.get_mut(key).and_then(Item::as_array_mut), entries.len()) {
        (_, 0) => drop(sources.remove(key)),
        (Some(list), count) if list.len() == count => {
            list.iter_mut().zip(entries).for_each(|(old, new)| tables::replace(old, new));
        }
        (_, 1) => tables::set(sources, key, entries.remove(0)),
        _ => {
            let mut list = Array::from_iter(entries);
            list.fmt();
            tables::set(sources, key, list);
        }
    }
    Ok(())
}
