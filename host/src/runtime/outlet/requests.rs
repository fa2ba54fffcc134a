//! A function's side of the outlet: requests go out, and one that fails is not a dead letter.

use std::fmt::Display;
use std::sync::Arc;

use gale_plugin_api::hosting::Emitted;
use gale_plugin_api::{Error, RowBuf, abi};

use super::Outlet;
use crate::runtime::calls::Call;
use crate::runtime::flow::Marker;

impl Outlet {
    /// Emits a call's arguments for the function's spout, as a batch of their own.
    pub fn send_request(&mut self, call: Arc<Call>) -> Result<(), Error> {
        let row = RowBuf::of(&call.args);
        let request =
            Emitted { stream: 0, rows: row.rows(), origins: &[abi::UNTRACKED], ids: &[0] };
        self.route(request, None, &[], None)?;
        // It is no part of the transaction, whose size decides how much a rollback repeats.
        self.spout.emitted = 0;
        self.send_marker(&Marker::after_request(call));
        Ok(())
    }

    /// The caller hears the first reason, once the request's marker is here.
    pub fn fail_request(&mut self, reason: impl Display) {
        let seat = &self.seat;
        self.request_failure.get_or_insert_with(|| {
            seat.warn(format_args!("a request failed: {reason}"));
            format!("`{}`: {reason}", seat.component().name)
        });
    }

    pub fn take_request_failure(&mut self) -> Option<String> {
        self.request_failure.take()
    }
}
