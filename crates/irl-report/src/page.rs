//! The frame of a web page that needs no other file.

use irl::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A whole HTML file with the given heading and body. It runs no script and fetches nothing,
/// and control characters are spelt out.
pub fn page(title: &str, body: &Markup) -> String {
    let (title, body) = (printable(title), PreEscaped(printable(&body.0)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main { h1 { (title) } (body) } }
        }
    };
    page.into_string()
}
