//! Drives a [`Grouping`].

use super::{Incoming, Instance};
use crate::{Context, Grouping, Receivers, Result};

struct Driven<G>(G);

pub(super) fn open<G: Grouping>(context: &mut Context<'_>) -> Result<Box<dyn Instance>> {
    Ok(Box::new(Driven(G::prepare(context)?)))
}

impl<G: Grouping> Instance for Driven<G> {
    fn choose(&mut self, input: Incoming<'_>, receivers: usize) -> Result<Vec<u8>> {
        let mut deliveries = Vec::with_capacity(8 * input.rows.len());
        for row in 0..input.rows.len() {
            let to =
                &mut Receivers { count: receivers, row: row as u32, deliveries: &mut deliveries };
            self.0.choose(input.tuple(row), to)?;
        }
        Ok(deliveries)
    }
}
