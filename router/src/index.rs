//! A hash index of the command table by first word, built at compile time.

use crate::Command;
use crate::table::TABLE;

const BITS: u32 = 9;
const SIZE: usize = 1 << BITS;
const VACANT: u16 = u16::MAX;
/// Set beside the number of a row that begins a group, such as `CLIENT`'s.
const HAS_SUBCOMMANDS: u16 = 1 << 15;

/// Row numbers, found by linear probing.
static INDEX: [u16; SIZE] = build(TABLE);

/// Looks a command up by the first two arguments of a request, in any case.
///
/// `subcommand` matters only for commands such as `CLIENT`, which the table lists by subcommand.
#[inline]
pub fn find(name: &[u8], subcommand: Option<&[u8]>) -> Option<&'static Command> {
    let mut at = hash(name);
    loop {
        let entry = INDEX[at % SIZE];
        // A vacant entry lies past the table's end.
        let rows = TABLE.get(usize::from(entry & !HAS_SUBCOMMANDS)..)?;
        let first = rows.first()?;
        if is(name, first.first_word()) {
            return match entry & HAS_SUBCOMMANDS {
                0 => Some(first),
                _ => find_in_group(rows, name, subcommand),
            };
        }
        at += 1;
    }
}

fn find_in_group(
    rows: &'static [Command],
    name: &[u8],
    subcommand: Option<&[u8]>,
) -> Option<&'static Command> {
    rows.iter()
        .take_while(|command| is(name, command.first_word()))
        .filter(|command| match (command.words().1, subcommand) {
            (None, _) => true,
            (Some(listed), Some(given)) => is(given, listed.as_bytes()),
            (Some(_), None) => false,
        })
        // `COMMAND` sorts before its subcommands.
        .last()
}

#[inline]
fn is(given: &[u8], upper_case: &[u8]) -> bool {
    let mut pairs = given.iter().zip(upper_case);
    given.len() == upper_case.len() && pairs.all(|(a, b)| a == b || a.to_ascii_uppercase() == *b)
}

/// Reads the length and four bytes, so that it has no loop.
#[inline]
const fn hash(name: &[u8]) -> usize {
    const WITHOUT_CASE: u32 = !0x2020_2020;
    const MULTIPLIER: u32 = 0x9E37_79B1;
    let ([first, second, ..], [.., before_last, last]) = (name, name) else {
        return 0;
    };
    let ends = u32::from_le_bytes([*first, *second, *before_last, *last]) & WITHOUT_CASE;
    let mixed = ends.wrapping_add((name.len() as u32) << 5);
    (mixed.wrapping_mul(MULTIPLIER) >> (u32::BITS - BITS)) as usize
}

const fn build(table: &[Command]) -> [u16; SIZE] {
    let mut index = [VACANT; SIZE];
    let (mut row, mut words) = (0, 0);
    while row < table.len() {
        let word = table[row].first_word();
        let mut end = row + 1;
        while end < table.len() && table[end].first_word().eq_ignore_ascii_case(word) {
            end += 1;
        }
        let is_group = end > row + 1 || word.len() < table[row].name.len();
        words += 1;
        assert!(words < SIZE * 7 / 8, "the index is too full: raise `BITS`");
        let mut at = hash(word);
        while index[at] != VACANT {
            at = (at + 1) % SIZE;
        }
        index[at] = row as u16 | if is_group { HAS_SUBCOMMANDS } else { 0 };
        row = end;
    }
    index
}
