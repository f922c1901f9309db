//! What holds for any piece of a connection string: its length, its padding, and how much of it a message quotes.

/// The most bytes in a connection string, or in an option.
pub(super) const MAX_LENGTH: usize = 16 << 10;

/// Drops what editors and configuration files leave around a value: white space, a byte order mark, a pair of quotes.
pub(super) fn tidy(text: &str) -> &str {
    let is_padding = |c: char| c.is_whitespace() || c == '\u{feff}';
    let text = text.trim_matches(is_padding);
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    ['"', '\''].into_iter().find_map(inside).map_or(text, |inside| inside.trim_matches(is_padding))
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// For a message: the name with which `text` starts, and the character that ends it, escaped.
pub(super) fn leading_name(text: &str) -> String {
    const SHOWN: usize = 80;
    let last = text.char_indices().find(|&(at, c)| !is_name_char(c) || at == SHOWN);
    let (shown, rest) = text.split_at(last.map_or(text.len(), |(at, c)| at + c.len_utf8()));
    format!("\"{}{}\"", shown.escape_debug(), if rest.is_empty() { "" } else { "…" })
}
