//! Evaluates a PEP 508 marker in linear time.
//!
//! `uv_pep508` builds a decision diagram for a whole marker, which can grow exponentially. A limit
//! on length will not do here, since uv writes markers of many kilobytes for conflicting extras. So
//! this module handles `and`, `or` and brackets, and `uv_pep508` handles each comparison.

use uv_pep508::MarkerTree;

const DEEPEST_BRACKETS: usize = 32;
const LONGEST_COMPARISON: usize = 512;

/// The value of `marker`, given a test for one comparison. `None` if the marker is malformed.
pub fn evaluate(marker: &str, test: &dyn Fn(MarkerTree) -> bool) -> Option<bool> {
    let mut parser = Parser { rest: marker, test };
    let value = parser.any(0)?;
    parser.rest.trim().is_empty().then_some(value)
}

struct Parser<'a> {
    rest: &'a str,
    test: &'a dyn Fn(MarkerTree) -> bool,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn any(&mut self, depth: usize) -> Option<bool> {
        let mut value = self.all(depth)?;
        while self.take("or") {
            value |= self.all(depth)?;
        }
        Some(value)
    }

    fn all(&mut self, depth: usize) -> Option<bool> {
        let mut value = self.term(depth)?;
        while self.take("and") {
            value &= self.term(depth)?;
        }
        Some(value)
    }

    fn term(&mut self, depth: usize) -> Option<bool> {
        if depth < DEEPEST_BRACKETS && self.take("(") {
            let value = self.any(depth + 1)?;
            return self.take(")").then_some(value);
        }
        let (comparison, rest) = self.rest.split_at(comparison_length(self.rest));
        self.rest = rest;
        if comparison.len() > LONGEST_COMPARISON {
            return None;
        }
        comparison.parse().ok().map(self.test)
    }
}

/// The offset of the first bracket, `and` or `or` that is outside quotes.
fn comparison_length(text: &str) -> usize {
    let mut quote = None;
    let mut is_in_word = false;
    for (offset, c) in text.char_indices() {
        let starts = |word| !is_in_word && text[offset..].starts_with(word);
        match quote {
            Some(open) if open == c => quote = None,
            None if c == '\'' || c == '"' => quote = Some(c),
            None if c == '(' || c == ')' || starts("and") || starts("or") => return offset,
            _ => {}
        }
        is_in_word = c.is_alphanumeric() || c == '_';
    }
    text.len()
}
