//! Seeded tests, and damaged copies of sound input for them.
//!
//! Each runs a quick set of seeds. `GALE_SEEDS=1000..3000` runs others.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// What parsers tend to trip on: delimiters, characters of several bytes, and numbers at their limits.
#[rustfmt::skip]
const STRAYS: &[&[u8]] = &[
    b"\"", b"'", b"\\", b"\n", b"\r", b"\t", b" ", b"\0", b",", b";", b".", b":", b"=", b"-", b"/",
    b"[", b"]", b"{", b"}", b"[]", b"{}", b"\"\"", b"${", b"$", b"%", b"\\u", b"\\ud800",
    "é".as_bytes(), "\u{feff}".as_bytes(), "\u{a0}".as_bytes(), "🌬".as_bytes(), b"\xff", b"\xc3",
    b"0", b"-1", b"1e999", b"nan", b"null", b"true", b"4294967296", b"9223372036854775807",
    b"-9223372036854775808", b"18446744073709551615", b"99999999999999999999999",
    b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\xff\xff\xff\x01",
];

/// The seeds that `GALE_SEEDS` names, or else the quick set.
pub fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("GALE_SEEDS") else { return quick };
    let (first, end) = seeds.split_once("..").expect("GALE_SEEDS is a range, such as 1000..3000");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Calls `check` on `per_seed` damaged copies of the samples for each seed. It says whether the copy
/// was accepted, and some must be while others are not, or the test would show little.
pub fn mutate<S: AsRef<[u8]>>(samples: &[S], per_seed: u32, mut check: impl FnMut(&[u8]) -> bool) {
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    let (mut accepted, mut refused) = (0, 0);
    for seed in seeds(0..20) {
        let mut random = Rng::with_seed(seed);
        for _ in 0..per_seed {
            let mut bytes = random.choice(&samples).unwrap().to_vec();
            for _ in 0..random.choice([1, 1, 1, 2, 3, 6]).unwrap() {
                let donor = random.choice(&samples).unwrap();
                damage(&mut bytes, donor, &mut random);
            }
            let Ok(was_accepted) = catch_unwind(AssertUnwindSafe(|| check(&bytes))) else {
                panic!("seed {seed}, on: {}", bytes[..bytes.len().min(4000)].escape_ascii());
            };
            *(if was_accepted { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(accepted > 0 && refused > 0, "{accepted} were accepted and {refused} refused");
}

fn damage(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let place = if random.bool() { stretch(bytes, random) } else { word(bytes, random) };
    let at = place.start;
    let stray = STRAYS[random.usize(..STRAYS.len())];
    let (place, new): (_, Vec<u8>) = match random.u8(..12) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (place, Vec::new()),
        2 => (at..at, stray.into()),
        3 | 4 => (place, stray.into()),
        5 | 6 => (place, donor[word(donor, random)].into()),
        7 => (at..at, bytes[place].repeat(random.choice([1, 2, 200]).unwrap())),
        // The rest keep the length, so that a binary format is still read beyond them.
        8 | 9 => (at..bytes.len().min(at + stray.len()), stray.into()),
        10 => (at..bytes.len().min(at + 1), vec![random.u8(..)]),
        _ => {
            let flipped = bytes.get(at).map(|byte| byte ^ (1 << random.u8(..8)));
            (at..bytes.len().min(at + 1), flipped.into_iter().collect())
        }
    };
    bytes.splice(place, new);
}

fn stretch(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(1..16))
}

/// A run of letters and digits. Replacing one leaves a text's syntax whole, and tests what lies behind.
fn word(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let (before, after) = bytes.split_at(random.usize(..=bytes.len()));
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let back = before.iter().rev().take_while(is_in_word).count();
    before.len() - back..before.len() + after.iter().take_while(is_in_word).count()
}
