//! Keeps the credentials in addresses out of everything that we show or write.

/// `text` with the user name and password of each address in it removed.
pub fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(char::is_whitespace).unwrap_or(part.len());
        let authority = part[..end].split('/').next().unwrap_or_default();
        // A password with a bare `/` makes an invalid address, but is a secret all the same.
        let has_port_or_no_colon =
            authority.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
        let searched =
            if has_port_or_no_colon || authority.contains('@') { authority } else { &part[..end] };
        clean.push_str("://");
        clean.push_str(&part[searched.rfind('@').map_or(0, |at| at + 1)..]);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_credentials_are_removed() {
        for (text, expected) in [
            ("at https://a:b@c@host/x and http://t@h:1", "at https://host/x and http://h:1"),
            ("https://a:b/c@host/x", "https://host/x"),
            ("git+https://host:8/a.git@main", "git+https://host:8/a.git@main"),
            ("me@host", "me@host"),
        ] {
            assert_eq!(without_credentials(text), expected);
        }
    }
}
