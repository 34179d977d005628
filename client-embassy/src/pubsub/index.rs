//! Finds the subscribers of a name without looking at the others: a hash table with chains.

use core::iter;

/// No entry has this id, so looking it up ends a chain.
const NONE: u32 = u32::MAX;

/// One for each id. It is the head of one chain, and a link in the chain of its own name.
#[derive(Clone, Copy)]
pub(super) struct Node {
    head: u32,
    previous: u32,
    next: u32,
}

impl Node {
    pub(super) const EMPTY: Self = Self {
        head: NONE,
        previous: NONE,
        next: NONE,
    };
}

/// The chain in which the subscribers of `name` are, by FNV-1a.
pub(super) fn chain_of(nodes: &[Node], name: &[u8]) -> usize {
    let mix = |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    name.iter().fold(0x811c_9dc5, mix) as usize % nodes.len().max(1)
}

/// The ids in a chain, newest first.
pub(super) fn ids(nodes: &[Node], chain: usize) -> impl Iterator<Item = usize> {
    let mut next = nodes.get(chain).map_or(NONE, |node| node.head);
    iter::from_fn(move || {
        let id = next as usize;
        next = nodes.get(id)?.next;
        Some(id)
    })
}

pub(super) fn insert(nodes: &mut [Node], chain: usize, id: usize) {
    let head = nodes.get(chain).map_or(NONE, |node| node.head);
    join(nodes, chain, id as u32, head);
    join(nodes, chain, NONE, id as u32);
}

pub(super) fn remove(nodes: &mut [Node], chain: usize, id: usize) {
    if let Some(&Node { previous, next, .. }) = nodes.get(id) {
        join(nodes, chain, previous, next);
    }
}

fn join(nodes: &mut [Node], chain: usize, first: u32, second: u32) {
    if let Some(node) = nodes.get_mut(first as usize) {
        node.next = second;
    } else if let Some(node) = nodes.get_mut(chain) {
        node.head = second;
    }
    if let Some(node) = nodes.get_mut(second as usize) {
        node.previous = first;
    }
}
