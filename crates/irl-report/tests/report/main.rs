//! What the pictures and the page say, and how large they get.

mod page;
mod pictures;

/// The text between the tags of some markup, a line for each piece, still escaped.
fn texts(markup: &str) -> Vec<&str> {
    let pieces = markup.split('<').filter_map(|tag| Some(tag.split_once('>')?.1.trim()));
    pieces.filter(|text| !text.is_empty()).collect()
}
