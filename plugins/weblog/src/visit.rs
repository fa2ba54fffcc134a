//! One line of the log.

use std::net::IpAddr;

use gale_plugin_api::{Error, Result};

pub struct Visit<'a> {
    pub session: Option<&'a str>,
}

impl<'a> Visit<'a> {
    /// An empty line is no visit. Anything else that is not one, such as a header, is rejected.
    pub fn parse(line: &'a str) -> Result<Option<Self>> {
        if line.trim().is_empty() {
            return Ok(None);
        }
        let mut fields = line.trim_end().split('\t').map(|field| field.trim().trim_matches('"'));
        let [Some(_site), Some(session), Some(_time), Some(address), None] =
            std::array::from_fn(|_| fields.next())
        else {
            return Err(Error::reject(
                "expected a site, session id, time and address between tabs",
            ));
        };
        if address.parse::<IpAddr>().is_err() {
            return Err(Error::reject(format!("{address:?} is not an IP address")));
        }
        Ok(Some(Visit { session: Some(session).filter(|id| !matches!(*id, "" | "-")) }))
    }
}
