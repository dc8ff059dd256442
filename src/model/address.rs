//! Removes passwords and tokens from the URLs in a text.

use std::sync::LazyLock;

use regex::Regex;

/// `user:password@`. The first form is a password with a slash in it, which a port cannot be.
static USER: LazyLock<Regex> = LazyLock::new(|| {
    let with_slash = r"[^\s/:\[]*:(?:[0-9]*[^0-9\s/@][^\s/@]*)?/[^\s@]*@(?:[^\s/]*@)?";
    Regex::new(&format!(r"://(?:{with_slash}|[^\s/]*@)")).expect("the pattern is valid")
});

/// A query, without the punctuation of the sentence around the URL.
static QUERY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(://[^\s?]*)\?[^\s"`<>]*[^\s"`<>).,:;']"#).expect("the pattern is valid")
});

/// `text` with the user, the password and the query of each URL removed.
pub fn without_credentials(text: &str) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    QUERY.replace_all(&USER.replace_all(text, "://"), "$1").into_owned()
}
