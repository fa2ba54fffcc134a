//! Drives a [`Grouping`].

use super::Instance;
use crate::{Context, Grouping, Receivers, Result, Tuples};

struct Driven<G>(G);

pub(super) fn open<G: Grouping>(context: &mut Context<'_>) -> Result<Box<dyn Instance>> {
    Ok(Box::new(Driven(G::prepare(context)?)))
}

impl<G: Grouping> Instance for Driven<G> {
    fn choose(&mut self, input: Tuples<'_>, receivers: usize) -> Result<Vec<u8>> {
        let mut deliveries = Vec::with_capacity(8 * input.rows.len());
        for (row, tuple) in input.iter().enumerate() {
            let to =
                &mut Receivers { count: receivers, row: row as u32, deliveries: &mut deliveries };
            self.0.choose(tuple, to)?;
        }
        Ok(deliveries)
    }
}
