//! Chooses a proxy from the environment, by kubectl's rules.

use std::net::IpAddr;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use crate::Error;

/// Returns the proxy through which to reach `server`, if any. `variable` reads the environment.
pub(crate) fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, Error> {
    let in_either_case = |name: &str| {
        [name.to_owned(), name.to_lowercase()].iter().find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let is_plain = server.scheme_str() == Some("http");
    let name = if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(proxy) = in_either_case(name).filter(|_| !is_loopback(server)) else { return Ok(None) };
    let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    if is_exempt(server, port, &in_either_case("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    // The value may hold a password, so the error does not repeat it.
    url.parse().map(Some).map_err(|_| Error::Proxy(name))
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Whether the list in `NO_PROXY` has the server.
fn is_exempt(server: &Uri, port: u16, list: &str) -> bool {
    // The matcher knows names, addresses and ranges, and neither ports nor a leading `*`.
    let own_port = format!(":{port}");
    let entries = list.split(',').map(|entry| entry.trim().trim_end_matches(&own_port).trim_matches(['[', ']']));
    let entries: Vec<_> = entries.map(|entry| entry.strip_prefix("*.").unwrap_or(entry)).collect();
    let matcher = Matcher::builder().all("http://any.invalid").no(entries.join(",")).build();
    entries.contains(&"*") || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_reached_through_the_proxy_unless_it_is_local_or_listed() {
        for (server, no_proxy, is_proxied) in [
            ("https://api.example.com", "", true),
            ("https://api.example.com", "other.com,ample.com,api.example.com:6443", true),
            ("https://api.example.com", ",localhost, example.com,", false),
            ("https://api.example.com", "*.example.com", false),
            ("https://api.example.com:6443", "api.example.com:6443", false),
            ("https://10.1.2.3:6443", "10.2.0.0/16", true),
            ("https://10.1.2.3:6443", "10.0.0.0/8", false),
            ("https://10.1.2.3:6443", "*", false),
            ("https://127.0.0.1:6443", "", false),
            ("https://[::1]:6443", "", false),
            ("https://localhost", "", false),
            ("http://api.example.com", "", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("user:secret@proxy:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            let proxy = from_environment(&server.parse().unwrap(), variable).unwrap();
            let expected = is_proxied.then(|| Uri::from_static("http://user:secret@proxy:3128"));
            assert_eq!(proxy, expected, "{server} with {no_proxy}");
        }
    }
}
