//! Small operations on a TOML document that keep its layout.

use toml_edit::{Array, ArrayOfTables, InlineTable, Item, Table, TableLike, Value};

use super::request::Obstacle;
use crate::model::normalise_name;

pub fn get<'a>(root: &'a Item, path: &[&str]) -> Option<&'a Item> {
    path.iter().try_fold(root, |item, key| item.as_table_like()?.get(key))
}

pub fn get_mut<'a>(root: &'a mut Item, path: &[&str]) -> Option<&'a mut Item> {
    path.iter().try_fold(root, |item, key| item.as_table_like_mut()?.get_mut(key))
}

/// The keys of the table at `path`.
pub fn keys(root: &Item, path: &[&str]) -> Vec<String> {
    let table = get(root, path).and_then(Item::as_table_like);
    table.iter().flat_map(|table| table.iter()).map(|(key, _)| key.to_owned()).collect()
}

/// The table at `path`, which is made if it is missing.
pub fn table<'a>(root: &'a mut Item, path: &[&str]) -> Result<&'a mut dyn TableLike, Obstacle> {
    let mut item = root;
    for key in path {
        let new = if item.is_inline_table() {
            Item::Value(InlineTable::new().into())
        } else {
            let mut table = Table::new();
            table.set_implicit(true);
            Item::Table(table)
        };
        item = item.as_table_like_mut().ok_or(Obstacle::InvalidToml)?.entry(key).or_insert(new);
    }
    item.as_table_like_mut().ok_or(Obstacle::InvalidToml)
}

/// The key of a table as the user spelled the package's name, or else the name itself.
pub fn key_for(table: &dyn TableLike, name: &str) -> String {
    let own = table.iter().find(|(key, _)| normalise_name(key) == name);
    own.map_or(name, |(key, _)| key).to_owned()
}

/// Sets a key, and keeps the comment after its old value.
pub fn set(table: &mut dyn TableLike, key: &str, new: impl Into<Value>) {
    match table.get_mut(key) {
        Some(Item::Value(old)) => replace(old, new),
        _ => drop(table.insert(key, Item::Value(new.into()))),
    }
}

pub fn replace(old: &mut Value, new: impl Into<Value>) {
    let decor = old.decor().clone();
    *old = new.into();
    *old.decor_mut() = decor;
}

/// Sets and removes fields of a dependency, which is a table or a bare version.
pub fn set_fields(table: &mut dyn TableLike, key: &str, fields: Vec<(&str, Option<Value>)>) {
    if let Some(entry) = table.get_mut(key).and_then(Item::as_table_like_mut) {
        for (field, value) in fields {
            match value {
                Some(value) => set(entry, field, value),
                None => drop(entry.remove(field)),
            }
        }
        if let Some(inline) = table.get_mut(key).and_then(Item::as_inline_table_mut) {
            inline.fmt();
        }
        return;
    }
    let given = fields.into_iter().filter_map(|(field, value)| Some((field, value?)));
    let entry: InlineTable = given.collect();
    match entry.get("version") {
        Some(version) if entry.len() == 1 => set(table, key, version.as_str().unwrap_or("*")),
        _ if entry.is_empty() => {}
        _ => set(table, key, entry),
    }
}

/// A text field of a dependency. A bare string is its `version`.
pub fn field<'a>(entry: &'a Item, name: &str) -> Option<&'a str> {
    let bare = entry.as_str().filter(|_| name == "version");
    bare.or_else(|| entry.as_table_like()?.get(name)?.as_str())
}

/// Adds to an array, on a line of its own if the other items have theirs.
pub fn push(array: &mut Array, new: impl Into<Value>) {
    let prefix = array.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    let indent = prefix.and_then(|it| it.rsplit_once('\n')).map(|(_, it)| it.to_owned());
    let Some(indent) = indent else { return array.push(new) };
    // The comment after the last item is stored as the end of the array, or of that item.
    let mut end = array.trailing().as_str().unwrap_or_default().to_owned();
    if !array.trailing_comma()
        && let Some(last) = array.iter_mut().last()
    {
        end.insert_str(0, last.decor().suffix().and_then(|it| it.as_str()).unwrap_or_default());
        last.decor_mut().set_suffix("");
    }
    let (comment, before_bracket) = end.split_at(end.rfind('\n').unwrap_or(end.len()));
    array.push_formatted(new.into().decorated(format!("{comment}\n{indent}"), ""));
    array.set_trailing(before_bracket);
    array.set_trailing_comma(true);
}

/// Removes an item of an array. The comment after the item before it is stored with it, and stays.
pub fn remove(array: &mut Array, position: usize) {
    let removed = array.remove(position);
    let prefix = removed.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
    let kept = prefix.rsplit_once('\n').map_or("", |(comments, _)| comments);
    let joined = |old: Option<&str>| {
        let old = old.unwrap_or_default();
        old.find('\n').map_or_else(|| prefix.to_owned(), |at| format!("{kept}{}", &old[at..]))
    };
    if let Some(next) = array.get_mut(position) {
        let new = joined(next.decor().prefix().and_then(|it| it.as_str()));
        next.decor_mut().set_prefix(new);
    } else if prefix.contains('\n') {
        let new = joined(array.trailing().as_str());
        array.set_trailing(new);
    }
}

/// The name of the index with this address in the list `key`. If there is none, one is added, with
/// the field `explicit` that keeps other packages off it.
pub fn index_named(
    settings: &mut dyn TableLike,
    key: &str,
    (name, address): (&str, &str),
    explicit: (&str, Value),
) -> Result<String, Obstacle> {
    let list = settings.entry(key).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let entries = || (0..).map_while(|position: usize| list.get(position));
    let has_address =
        |it: &&Item| field(it, "url").map(|it| it.trim_end_matches('/')) == Some(address);
    if let Some(known) = entries().filter(has_address).find_map(|it| field(it, "name")) {
        return Ok(known.to_owned());
    }
    let mut name = name.to_owned();
    while entries().any(|entry| field(entry, "name") == Some(&name)) {
        name.push_str("-new");
    }
    let fields = [("name", Value::from(&name)), ("url", Value::from(address)), explicit];
    match list {
        Item::ArrayOfTables(tables) => tables.push(fields.into_iter().collect()),
        Item::Value(Value::Array(array)) => push(array, InlineTable::from_iter(fields)),
        _ => return Err(Obstacle::InvalidToml),
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use toml_edit::DocumentMut;

    use super::*;

    fn edited(text: &str, change: impl FnOnce(&mut Array)) -> String {
        let mut document: DocumentMut = text.parse().unwrap();
        change(document["a"].as_array_mut().unwrap());
        document.to_string()
    }

    #[test]
    fn comments_stay_with_their_items() {
        let add = |array: &mut Array| push(array, "z");
        let expected = "a = [\n  \"x\", # one\n  \"z\",\n]\n";
        assert_eq!(edited("a = [\n  \"x\", # one\n]\n", add), expected);
        assert_eq!(edited("a = [\n  \"x\" # one\n]\n", add), expected);
        assert_eq!(edited("a = [\"x\"]\n", add), "a = [\"x\", \"z\"]\n");
        let three = "a = [\n  \"x\", # one\n  \"y\", # two\n  \"z\",\n]\n";
        assert_eq!(edited(three, |array| remove(array, 1)), expected);
        assert_eq!(edited(expected, |array| remove(array, 1)), "a = [\n  \"x\", # one\n]\n");
        assert_eq!(edited("a = [\"x\", \"z\"]\n", |array| remove(array, 0)), "a = [\"z\"]\n");
    }
}
