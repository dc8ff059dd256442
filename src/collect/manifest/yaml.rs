//! Parses YAML into a JSON value in which every scalar is a string.
//!
//! The library's own loader would read the version `3.10` as a number, and has no limit on nesting
//! or on the growth of aliases.

use serde_json::{Map, Value};
use yaml_rust2::{Event, parser::Parser};

use super::error::ManifestError;
use super::input::Input;

const DEEPEST_NESTING: usize = 32;

/// The first document of the file.
pub fn parse(input: &Input) -> Result<Value, ManifestError> {
    let mut parser = Parser::new_from_str(&input.text);
    // The items of each open list, or the keys and values of each open mapping.
    let mut open = Vec::<Vec<Value>>::new();
    loop {
        let (event, position) = parser
            .next_token()
            .map_err(|error| input.malformed(Some(error.marker().line()), error.info()))?;
        let malformed = |cause| input.malformed(Some(position.line()), cause);
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if open.len() == DEEPEST_NESTING {
                    return Err(malformed("lists and mappings are nested too deeply"));
                }
                open.push(Vec::new());
                continue;
            }
            Event::Scalar(text, ..) => Value::String(text),
            Event::SequenceEnd => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd => mapping(open.pop().unwrap_or_default()),
            Event::Alias(_) => return Err(malformed("YAML aliases are not read")),
            Event::StreamEnd => Value::Null,
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None => return Ok(value),
        }
    }
}

fn mapping(keys_and_values: Vec<Value>) -> Value {
    let mut items = keys_and_values.into_iter();
    let mut mapping = Map::new();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        if let Value::String(key) = key {
            mapping.insert(key, value);
        }
    }
    Value::Object(mapping)
}

/// The items of a list. Any other value has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The strings in a list.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}
