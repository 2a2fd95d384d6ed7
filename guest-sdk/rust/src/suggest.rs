//! Words the error for a name that is not among the known ones.

use crate::Error;

const MAX_LISTED: usize = 30;
/// Keeps the quadratic comparison away from huge names.
const MAX_COMPARED: usize = 100;

/// Returns an error that names the nearest known name, or else lists them.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let nearest = known
        .iter()
        .filter(|k| name.len().max(k.len()) <= MAX_COMPARED)
        .map(|k| (distance(name.as_bytes(), k.as_bytes()), k))
        .filter(|(edits, _)| *edits <= (name.len() / 3).min(3))
        .min_by_key(|(edits, _)| *edits);
    let hint = match (nearest, known.len()) {
        (Some((_, k)), _) => format!("; did you mean {k:?}?"),
        (None, 0) => String::new(),
        (None, 1..=MAX_LISTED) => format!("; choose from {}", known.join(", ")),
        (None, n) => format!("; choose from {} and {} more", known[..MAX_LISTED].join(", "), n - MAX_LISTED),
    };
    format!("unknown {what} {name:?}{hint}").into()
}

/// Counts the insertions, deletions, changes and swaps from `a` to `b`, in any letter case.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let same = |i: usize, j: usize| a[i].eq_ignore_ascii_case(&b[j]);
    let (mut older, mut last) = (Vec::new(), Vec::from_iter(0..=b.len()));
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let mut edits = (last[j] + usize::from(!same(i, j))).min(row[j] + 1).min(last[j + 1] + 1);
            if i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j) {
                edits = edits.min(older[j - 1] + 1);
            }
            row.push(edits);
        }
        (older, last) = (last, row);
    }
    last[b.len()]
}
