//! The entries of an allow-list.

use std::net::IpAddr;

const WEB_PORTS: [u16; 2] = [80, 443];

/// `example.com`, `*.example.com` or an address, perhaps with `:PORT`.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// In lower case. An IPv6 address has its brackets.
    pub name: String,
    /// `None` is the web's two.
    pub port: Option<u16>,
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (name, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().ok().filter(|port| *port != 0)?)),
            None => (&*text, None),
        };
        let host = Self { name: name.strip_suffix('.').unwrap_or(name).to_owned(), port };
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let domain = host.name.strip_prefix("*.").unwrap_or(&host.name);
        let is_name = domain.len() <= 253 && domain.split('.').all(is_label);
        (is_name || (host.name.starts_with('[') && host.address().is_some())).then_some(host)
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self.name.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']')?.parse().ok().map(IpAddr::V6),
            None => self.name.parse().ok().map(IpAddr::V4),
        }
    }

    /// Whether it names this machine, whose loopback is not the sandbox's.
    pub fn is_local(&self) -> bool {
        ["localhost", "127.0.0.1"].contains(&&*self.name)
    }

    pub fn allows(&self, name: &str, port: u16) -> bool {
        let is_port = self.port.map_or(WEB_PORTS.contains(&port), |own| own == port);
        is_port && self.name.strip_prefix('*').map_or(self.name == name, |end| name.ends_with(end))
    }

    /// The entry that would allow a connection.
    pub fn entry(name: &str, port: u16) -> String {
        if WEB_PORTS.contains(&port) { name.to_owned() } else { format!("{name}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_its_own_name_and_ports_only() {
        for (entry, name, port, is_allowed) in [
            ("Example.com.", "example.com", 443, true),
            ("example.com", "example.com", 22, false),
            ("example.com", "a.example.com", 443, false),
            ("example.com:22", "example.com", 22, true),
            ("example.com:22", "example.com", 443, false),
            ("*.example.com", "a.b.example.com", 80, true),
            ("*.example.com", "example.com", 80, false),
            ("*.example.com", "badexample.com", 80, false),
            ("[::1]:5432", "[::1]", 5432, true),
        ] {
            let allows = Host::parse(entry).unwrap().allows(name, port);
            assert_eq!(allows, is_allowed, "{entry} {name}:{port}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in
            ["", "*", "a.*.b", "https://a.b", "a.b/c", "a b", "a:0", "a:99999", "::1", "[a]"]
        {
            assert_eq!(Host::parse(text), None, "{text}");
        }
        for text in ["[::1:80", "[[::1]]", "[192.0.2.1]"] {
            assert_eq!(Host::parse(text), None, "{text}");
        }
    }
}
