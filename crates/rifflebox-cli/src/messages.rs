//! What the program says on standard error.

use std::fmt::Display;
use std::io::{self, Write};

/// How much of a field a message shows.
const BYTES_SHOWN: usize = 60;
/// How much of a list a message shows: what is taken for a header may be any file's first line.
const CHARACTERS_SHOWN: usize = 600;

/// Prints a line. Unlike `eprintln!`, it survives a closed pipe.
pub(crate) fn report(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn warn(doubt: impl Display) {
    report(format_args!("warning: {doubt}"));
}

/// Quotes a piece of the input.
pub(crate) fn show(field: impl AsRef<[u8]>) -> String {
    let field = field.as_ref();
    let ellipsis = if field.len() > BYTES_SHOWN { "..." } else { "" };
    format!("{:?}{ellipsis}", String::from_utf8_lossy(&field[..field.len().min(BYTES_SHOWN)]))
}

/// Lists as many items as a message has room for.
pub(crate) fn shortened(items: impl IntoIterator<Item: Into<String>>) -> String {
    let mut shown = items.into_iter().map(Into::into).collect::<Vec<_>>().join(", ");
    if let Some((cut, _)) = shown.char_indices().nth(CHARACTERS_SHOWN) {
        shown.replace_range(cut.., "...");
    }
    shown
}
