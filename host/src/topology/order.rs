//! Puts components in graph order, and finds the cycles that prevent it.

use super::draft::Draft;
use super::problems::Report;

/// The drafts' indices, each after those that it reads from. An input that closes a cycle is
/// reported and cut.
pub(super) fn sort(drafts: &mut [Draft<'_>], report: &mut Report) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_placed = vec![false; drafts.len()];
    for first in 0..drafts.len() {
        // Each component here reads from the next, by the input before its count.
        let mut path = vec![(first, 0)];
        while let Some((index, inputs_seen)) = path.pop() {
            if is_placed[index] {
                continue;
            }
            let Some(input) = drafts[index].inputs.get(inputs_seen) else {
                is_placed[index] = true;
                order.push(index);
                continue;
            };
            path.push((index, inputs_seen + 1));
            let Some(from) = input.from else { continue };
            if let Some(start) = path.iter().position(|&(on_path, _)| on_path == from) {
                let downstream = path[start..].iter().rev().map(|&(it, _)| drafts[it].name);
                let cycle: Vec<_> = [drafts[from].name].into_iter().chain(downstream).collect();
                let message = format!("this input closes a cycle: {}", cycle.join(" -> "));
                report.at(input.node, message);
                drafts[index].inputs[inputs_seen].from = None;
            } else {
                path.push((from, 0));
            }
        }
    }
    order
}
