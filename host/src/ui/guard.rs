//! Keeps other web pages out, and asks for the token.
//!
//! A page from elsewhere can make a browser call this server, but the browser says so in `Origin` or
//! `Sec-Fetch-Site`. To get round that, the page can point its own name at this address (DNS
//! rebinding), but then that name is in `Host`.

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use sha2::{Digest, Sha256};

const TOKEN_VARIABLE: &str = "GALE_UI_TOKEN";
const SHORTEST_TOKEN: usize = 16;

/// The token that the environment gives, or else a new one.
pub fn token() -> Result<String> {
    let Some(given) = std::env::var_os(TOKEN_VARIABLE) else {
        let mut random = [0; 24];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        return Ok(BASE64_URL_SAFE_NO_PAD.encode(random));
    };
    let given = given.to_string_lossy();
    let is_plain = given.chars().all(|c| c.is_ascii_alphanumeric() || "-._~+/=".contains(c));
    ensure!(
        is_plain && given.len() >= SHORTEST_TOKEN,
        "{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} characters: letters, digits and `-._~+/=`"
    );
    Ok(given.into())
}

pub struct Guard {
    /// Digests are compared, so that timing tells nothing of the token.
    token: [u8; 32],
    names: Vec<String>,
}

impl Guard {
    pub fn new(token: &str, names: impl Iterator<Item = String>) -> Self {
        let names = names.chain(["localhost".into()]).collect();
        Self { token: Sha256::digest(token).into(), names }
    }

    pub fn has_token(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        offered.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(token)[..] == self.token
        })
    }

    /// Refuses what another page may have sent, unless it is `open_to_links`, as the page itself is.
    pub fn admit(&self, headers: &HeaderMap, open_to_links: bool) -> Result<(), &'static str> {
        let header = |name: &str| headers.get(name).map(|it| it.to_str().unwrap_or_default());
        // Only what is not a browser sends no `Host`, such as a load balancer's health check.
        let host = header(HOST.as_str());
        if !(host.is_none_or(|host| self.is_own(host)) || self.has_token(headers)) {
            return Err("this host name is not known here; allow it with --ui-host");
        }
        let is_same = |origin: &str| {
            origin.split_once("://").zip(host).is_some_and(|((_, origin), host)| origin == host)
        };
        let is_foreign = !header(ORIGIN.as_str()).is_none_or(is_same)
            || !matches!(header("sec-fetch-site"), None | Some("same-origin" | "none"));
        if is_foreign && !open_to_links {
            return Err("requests from other web pages are refused");
        }
        Ok(())
    }

    fn is_own(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }
}
